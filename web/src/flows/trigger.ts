import { type Fields, fieldsOf, textOf } from "../manifest/value";

const WORDS: Record<string, (settings: Fields) => string> = {
  consume: ({ batch }) => (batch ? "Batches of messages" : "Each message"),
  every: ({ interval }) => `Every ${textOf(interval)}`,
  cron: ({ schedule }) => `Cron ${textOf(schedule)}`,
  webhook: () => "Webhook",
  once: () => "Once",
  manual: () => "By hand",
};

export function describeTrigger(trigger: unknown): string {
  const given = fieldsOf(trigger);
  const parts = Object.entries(WORDS).flatMap(([kind, word]) =>
    given[kind] ? [word(fieldsOf(given[kind]))] : [],
  );
  return parts.join(", ") || "Once";
}
