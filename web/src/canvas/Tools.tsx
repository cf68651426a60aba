import { type Edge, Panel, useReactFlow } from "@xyflow/react";
import { CopyPlus, Maximize, Network, SquareDashedMousePointer, Trash2, ZoomIn, ZoomOut } from "lucide-react";
import { flushSync } from "react-dom";
import { inText, usePageEvent, useShortcuts } from "../editor/shortcuts";
import { JOB } from "../manifest/graph";
import { IconButton } from "../ui/Button";
import { FIT } from "./useFitting";
import type { Graph } from "./useGraph";

const onCanvas = (event: Event) =>
  !inText(event) && !(event.target instanceof Element && event.target.closest(".panel, .test"));

/** The canvas's toolbar, and the keys that do the same. */
export function Tools({ graph, links }: { graph: Graph; links: Edge<{ source: string }>[] }) {
  const view = useReactFlow();
  const steps = graph.selected.filter((name) => name !== JOB && graph.places.has(name));
  const cut = links.filter(
    ({ selected, source, target }) => selected && !steps.includes(source) && !steps.includes(target),
  );

  function remove() {
    graph.edit((edit) => {
      for (const { data, target } of cut) edit.disconnect(data?.source ?? "", target);
      edit.remove(steps);
    });
    graph.select([]);
  }
  function copy(event: ClipboardEvent): boolean {
    const text = onCanvas(event) && getSelection()?.isCollapsed && graph.copy();
    if (!text) return false;
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    return true;
  }
  function tidy() {
    flushSync(graph.tidy);
    void view.fitView(FIT);
  }
  const selectAll = () => graph.select(graph.steps.map(({ name }) => name));
  const duplicate = () => graph.paste(graph.copy() ?? "");

  useShortcuts({ delete: remove, backspace: remove, "mod+a": selectAll, "mod+d": duplicate }, onCanvas);
  usePageEvent("copy", copy);
  usePageEvent("cut", (event) => copy(event) && remove());
  usePageEvent(
    "paste",
    (event) => onCanvas(event) && graph.paste(event.clipboardData?.getData("text/plain") ?? ""),
  );

  return (
    <Panel position="top-left" className="floating tools" role="toolbar" aria-label="Canvas">
      <IconButton icon={SquareDashedMousePointer} label="Select all" onClick={selectAll} />
      <IconButton icon={CopyPlus} label="Duplicate" disabled={steps.length === 0} onClick={duplicate} />
      <IconButton icon={Trash2} label="Delete" disabled={steps.length + cut.length === 0} onClick={remove} />
      <hr />
      <IconButton icon={Network} label="Lay out automatically" onClick={tidy} />
      <IconButton icon={Maximize} label="Fit to the window" onClick={() => view.fitView(FIT)} />
      <IconButton icon={ZoomIn} label="Zoom in" onClick={() => view.zoomIn()} />
      <IconButton icon={ZoomOut} label="Zoom out" onClick={() => view.zoomOut()} />
    </Panel>
  );
}
