const TONES = {
  good: ["Completed", "Done"],
  busy: ["Running", "Queued"],
  warn: ["Paused", "Restarting", "Standby", "Refused", "Blocked"],
  bad: ["Failed", "Interrupted", "Stalled", "Dead"],
};

export const toneOf = (state: string) =>
  Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? "calm";

/** A phase, outcome or step state. */
export function Badge({ state }: { state: string | undefined }) {
  return state ? <span className={`badge ${toneOf(state)}`}>{state}</span> : <Blank />;
}

export const Blank = () => <span className="faint">–</span>;
