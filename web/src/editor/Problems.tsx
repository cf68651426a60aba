import { CircleAlert, TriangleAlert } from "lucide-react";
import type { Problem } from "../api/types";
import { STEPS, type Step } from "../manifest/graph";
import { startsWith } from "../manifest/value";
import { Prose } from "../ui/Labelled";
import type { Side } from "./SidePanel";
import type { Draft } from "./useDraft";

interface Props {
  draft: Draft;
  steps: Step[];
  onShow: (side: Side) => void;
}

/** All that is wrong with a flow. Each line leads to the place where it is mended. */
export function Problems({ draft: { problems, warnings, syntaxError }, steps, onShow }: Props) {
  if (steps.length === 0 || syntaxError || problems.length + warnings.length === 0) return null;

  function line({ path, message }: Problem, tone: "bad" | "warn") {
    const step = steps.find(({ index }) => startsWith(path, [...STEPS, index]));
    const field = path.slice(step ? (path[3] === step.kind ? 4 : 3) : 1).join(".");
    const side = step ? { step: step.name } : field ? "settings" : "yaml";
    return (
      <li key={`${path} ${message}`} className={tone}>
        {tone === "bad" ? <CircleAlert /> : <TriangleAlert />}
        <button type="button" onClick={() => onShow(side)}>
          <strong>{[step?.name, field].filter(Boolean).join(" › ")}</strong> <Prose text={message} />
        </button>
      </li>
    );
  }
  return (
    <ul className="problems" aria-label="Problems">
      {problems.map((problem) => line(problem, "bad"))}
      {warnings.map((warning) => line(warning, "warn"))}
    </ul>
  );
}
