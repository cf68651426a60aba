import { ReactFlowProvider } from "@xyflow/react";
import { Code, FlaskConical, Play, Settings2 } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { useOnCluster } from "../api/resources";
import { Canvas } from "../canvas/Canvas";
import { Palette } from "../canvas/Palette";
import { useGraph } from "../canvas/useGraph";
import { JOB } from "../manifest/graph";
import { useLinks } from "../shell/links";
import { Button } from "../ui/Button";
import { useParam } from "../ui/filters";
import { Frame } from "./Frame";
import { Opened } from "./Opened";
import { Problems } from "./Problems";
import { NO_INPUT } from "./RunInput";
import { type Side, SidePanel } from "./SidePanel";
import { LivePhase, RunBar, StartDialog, useLiveRun } from "./Start";
import { useShortcuts } from "./shortcuts";
import { TestPanel } from "./TestPanel";
import { useDraft } from "./useDraft";
import { type Subject, useSaving } from "./useSaving";
import { useTest } from "./useTest";

function Editor({ subject }: { subject: Subject }) {
  const links = useLinks();
  const onCluster = useOnCluster();
  const [, navigate] = useLocation();
  const draft = useDraft(subject.manifest.text);
  const saving = useSaving("flows", subject, draft, (name) => navigate(links.flow(name), { replace: true }));
  const graph = useGraph(draft);
  const [side, setSide] = useState<Side>(subject.name ? null : "settings");
  const [input, setInput] = useState(NO_INPUT);
  const [starting, setStarting] = useState(false);
  const deployed = onCluster ? subject.name : undefined;
  const test = useTest(draft, graph.steps, deployed, input);
  const live = useLiveRun(deployed);
  useShortcuts({ "mod+enter": test.run });

  const toggle = (panel: Side) => ({
    "aria-pressed": side === panel,
    onClick: () => setSide(side === panel ? null : panel),
  });
  const open = (name: string) => setSide(name === JOB ? "settings" : { step: name });
  const unsaved = !deployed || saving.dirty;
  const tools = (
    <>
      <Button icon={Settings2} tone="quiet" {...toggle("settings")}>
        Settings
      </Button>
      <Button icon={Code} tone="quiet" {...toggle("yaml")}>
        YAML
      </Button>
      <Button icon={FlaskConical} title="Run the draft now, without saving it" onClick={test.run}>
        Test
      </Button>
      {onCluster && (
        <Button
          icon={Play}
          disabled={unsaved}
          title={unsaved ? "Save first" : "Queue a run"}
          onClick={() => setStarting(true)}
        >
          Start
        </Button>
      )}
    </>
  );
  return (
    <Frame
      plural="flows"
      draft={draft}
      saving={saving}
      tools={tools}
      badges={deployed && <LivePhase name={deployed} />}
    >
      <div className="editor-body">
        <Palette onAdd={(kind) => open(graph.append(kind))} />
        <div className="stage">
          <Canvas
            draft={draft}
            graph={graph}
            runs={test.open ? test.record?.steps : live.steps}
            panels={`${typeof side === "string" ? side : side !== null} ${test.open}`}
            onOpen={open}
          >
            {live.job && !test.open && <RunBar live={live} />}
          </Canvas>
          <Problems draft={draft} steps={graph.steps} onShow={setSide} />
          {test.open && <TestPanel test={test} graph={graph} input={input} onInput={setInput} />}
        </div>
        <SidePanel side={side} draft={draft} graph={graph} name={subject.name} onShow={setSide} />
      </div>
      {starting && deployed && (
        <StartDialog
          flow={deployed}
          input={input}
          onInput={setInput}
          onClose={() => setStarting(false)}
          onStarted={(job) => {
            test.close();
            live.follow(job);
          }}
        />
      )}
    </Frame>
  );
}

export function FlowEditor() {
  const [queue] = useParam("queue");
  const blank = {
    kind: "Flow",
    metadata: { name: "new-flow" },
    spec: { queue: queue || undefined, trigger: { manual: {} }, steps: [] },
  };
  return (
    <Opened plural="flows" blank={blank}>
      {(subject) => (
        <ReactFlowProvider>
          <Editor subject={subject} />
        </ReactFlowProvider>
      )}
    </Opened>
  );
}
