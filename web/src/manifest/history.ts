const DEPTH = 200;

/** The texts that undo and redo move between. */
export interface History {
  past: string[];
  text: string;
  future: string[];
  /** Changes in a row with the same topic, such as the keystrokes in one field, are undone as one. */
  topic?: string;
}

export const begin = (text: string): History => ({ past: [], text, future: [] });

export function record(history: History, text: string, topic?: string): History {
  if (text === history.text) return history;
  const continues = topic !== undefined && topic === history.topic;
  return {
    past: continues ? history.past : [...history.past, history.text].slice(-DEPTH),
    text,
    future: [],
    topic,
  };
}

export function undo(history: History): History {
  const text = history.past.at(-1);
  if (text === undefined) return history;
  return { past: history.past.slice(0, -1), text, future: [history.text, ...history.future] };
}

export function redo(history: History): History {
  const [text, ...future] = history.future;
  return text === undefined ? history : { past: [...history.past, history.text], text, future };
}
