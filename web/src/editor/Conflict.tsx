import { diffComm } from "node-diff3";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import type { Saving } from "./useSaving";

export function Conflict({
  mine,
  theirs,
  onClose,
  onOverwrite,
  onTakeTheirs,
}: NonNullable<Saving["conflict"]> & { mine: string }) {
  const parts = diffComm(theirs.split("\n"), mine.split("\n"));
  const side = (title: string, buffer: "buffer1" | "buffer2") => (
    <section aria-label={title} className="version">
      <h3>{title}</h3>
      <pre>
        {parts.map((part, index) => {
          const Part = "common" in part ? "div" : "mark";
          // biome-ignore lint/suspicious/noArrayIndexKey: a part has no identity but its place
          return <Part key={index}>{(part.common ?? part[buffer]).join("\n")}</Part>;
        })}
      </pre>
    </section>
  );
  return (
    <Dialog
      title="Someone else changed this"
      wide
      onClose={onClose}
      actions={
        <>
          <Button onClick={onTakeTheirs}>Take theirs</Button>
          <Button tone="danger" onClick={onOverwrite}>
            Overwrite with mine
          </Button>
        </>
      }
    >
      <p>
        It was edited after you opened it, so nothing was saved. If you take theirs, Undo brings yours back.
      </p>
      <div className="halves">
        {side("Theirs", "buffer1")}
        {side("Yours", "buffer2")}
      </div>
    </Dialog>
  );
}
