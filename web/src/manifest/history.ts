const DEPTH = 200;

interface Version {
  text: string;
  /** The text from elsewhere that the user's edits made this one of. */
  source: string;
}

/** The versions that undo and redo move between. */
export interface History {
  past: Version[];
  present: Version;
  future: Version[];
  /** Changes in a row with the same topic, such as the keystrokes in one field, are undone as one. */
  topic?: string;
}

export const begin = (text: string): History => ({ past: [], present: { text, source: text }, future: [] });

export function record(history: History, change: Partial<Version>, topic?: string): History {
  if (change.text === history.present.text) return history;
  const continues = topic !== undefined && topic === history.topic;
  return {
    past: continues ? history.past : [...history.past, history.present].slice(-DEPTH),
    present: { ...history.present, ...change },
    future: [],
    topic,
  };
}

export function undo(history: History): History {
  const present = history.past.at(-1);
  if (!present) return history;
  return { past: history.past.slice(0, -1), present, future: [history.present, ...history.future] };
}

export function redo(history: History): History {
  const [present, ...future] = history.future;
  return present ? { past: [...history.past, history.present], present, future } : history;
}
