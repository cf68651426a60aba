import { printJson } from "../api/json";

const COLOURED_UP_TO = 20_000;
const TOKENS = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;

function classOf(token: string): string {
  if (!token.startsWith('"')) return "token-literal";
  return token.endsWith(":") ? "token-key" : "token-string";
}

function coloured(text: string) {
  return text.split(TOKENS).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      // biome-ignore lint/suspicious/noArrayIndexKey: a token has no identity but its place
      <span key={index} className={classOf(part)}>
        {part}
      </span>
    ),
  );
}

export function Json({ value, compact }: { value: unknown; compact?: boolean }) {
  const text = compact ? printJson(value ?? null, 1).replace(/\n */g, " ") : printJson(value ?? null, 2);
  return <pre className="json">{text.length > COLOURED_UP_TO ? text : coloured(text)}</pre>;
}
