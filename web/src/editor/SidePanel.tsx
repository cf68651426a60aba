import { X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { KindIcon } from "../canvas/kinds";
import type { Graph } from "../canvas/useGraph";
import { labelOf } from "../forms/schema";
import { IconButton } from "../ui/Button";
import { YamlEditor } from "../ui/YamlEditor";
import { Settings } from "./Settings";
import { StepForm } from "./StepForm";
import type { Draft } from "./useDraft";

export type Side = null | "settings" | "yaml" | { step: string };

interface PanelProps {
  title: string;
  icon?: ReactNode;
  wide?: boolean;
  onClose: () => void;
  children: ReactNode;
}

/** Takes the focus when it opens, and hands it back when it is closed. */
function Panel({ title, icon, wide, onClose, children }: PanelProps) {
  const panel = useRef<HTMLElement>(null);
  const opener = useRef(document.activeElement);
  useEffect(() => panel.current?.focus(), []);
  function close() {
    if (opener.current instanceof HTMLElement) opener.current.focus();
    onClose();
  }
  return (
    <aside
      ref={panel}
      className={wide ? "panel wide" : "panel"}
      aria-label={title}
      tabIndex={-1}
      onKeyDown={({ key }) => key === "Escape" && close()}
    >
      <header>
        {icon}
        <h2>{title}</h2>
        <IconButton icon={X} label="Close the panel" onClick={close} />
      </header>
      {children}
    </aside>
  );
}

interface Props {
  side: Side;
  draft: Draft;
  graph: Graph;
  /** The flow's name, once it is stored. */
  name: string | undefined;
  onShow: (side: Side) => void;
}

export function SidePanel({ side, draft, graph, name, onShow }: Props) {
  const onClose = () => onShow(null);
  const form = (fields: ReactNode) => (
    <div className="panel-body stack" inert={Boolean(draft.syntaxError)}>
      {fields}
    </div>
  );
  if (side === "yaml") {
    return (
      <Panel key={side} title="YAML" wide onClose={onClose}>
        <YamlEditor text={draft.text} onChange={(text) => draft.setText(text, "yaml")} />
      </Panel>
    );
  }
  if (side === "settings") {
    return (
      <Panel key={side} title="Settings" onClose={onClose}>
        {form(<Settings draft={draft} name={name} />)}
      </Panel>
    );
  }
  const step = graph.steps.find((other) => other.name === side?.step);
  if (!step) return null;
  return (
    <Panel
      key={step.index}
      title={`${labelOf(step.kind || "unknown")} step`}
      icon={<KindIcon {...step} />}
      onClose={onClose}
    >
      {form(<StepForm step={step} graph={graph} onRenamed={(renamed) => onShow({ step: renamed })} />)}
    </Panel>
  );
}
