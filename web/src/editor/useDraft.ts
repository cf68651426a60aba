import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useCallback, useEffect, useMemo, useRef, useState } from "react";
import { request } from "../api/http";
import type { Verdict } from "../api/types";
import { begin, type History, record, redo, undo } from "../manifest/history";
import { type Change, edit, read } from "../manifest/yaml";
import { toast } from "../ui/toasts";

const PAUSE_MS = 200;
const HELD = "A field holds text that cannot be used. Mend it first.";
const NO_VERDICT: Verdict = { problems: [], warnings: [], nextTimes: [] };

/** What the models say about a text, asked once typing pauses. */
function useVerdict(text: string): Verdict {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  const { data } = useQuery({
    queryKey: ["check", settled],
    queryFn: ({ signal }) => request<Verdict>("POST", "/check", { body: { text: settled }, signal }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return data ?? NO_VERDICT;
}

/** A manifest being edited. Its text is the only state: the canvas and the forms are views of it. */
export function useDraft(initial: string) {
  const [history, setHistory] = useState(() => begin(initial));
  const newest = useRef(history); // One event may make two edits, and the second must see the first.
  const move = (next: History) => {
    newest.current = next;
    setHistory(next);
  };
  const { text, source } = history.present;
  const reading = useMemo(() => read(text), [text]);
  const [readable, setReadable] = useState(reading);
  if (!reading.error && reading !== readable) setReadable(reading);

  const [holds, setHolds] = useState(0);
  const hold = useCallback(() => {
    setHolds((count) => count + 1);
    return () => setHolds((count) => count - 1);
  }, []);

  const setText = (next: string, topic?: string) => move(record(newest.current, { text: next }, topic));
  return {
    text,
    source,
    /** While the text is not YAML, this is its last value. */
    value: readable.value,
    syntaxError: reading.error,
    ...useVerdict(text),
    /** Why the text is not what the forms show, and so must be neither saved nor tested. */
    obstacle: holds > 0 ? HELD : undefined,
    hold,
    newestText: () => newest.current.present.text,
    setText,
    /** Goes on from a text that the user did not write. */
    adopt: (theirs: string) => move(record(newest.current, { text: theirs, source: theirs })),
    change(change: Change, topic?: string) {
      try {
        setText(edit(newest.current.present.text, change), topic);
      } catch (error) {
        toast(`Make this change in the YAML view. ${(error as Error).message}`, true);
      }
    },
    undo: history.past.length > 0 ? () => move(undo(newest.current)) : undefined,
    redo: history.future.length > 0 ? () => move(redo(newest.current)) : undefined,
  };
}

export type Draft = ReturnType<typeof useDraft>;
