import { parseJson } from "../api/json";
import { Labelled } from "./Labelled";

/** The value of JSON that a user typed; nothing typed is `undefined`. */
export function readJson(text: string): { value?: unknown; error?: string } {
  try {
    return text.trim() ? { value: parseJson(text) } : {};
  } catch (error) {
    return { error: `Not valid JSON: ${(error as Error).message}` };
  }
}

interface Props {
  label: string;
  example: string;
  text: string;
  onChange: (text: string) => void;
}

export function JsonInput({ label, example, text, onChange }: Props) {
  return (
    <Labelled label={label} tag="JSON" error={readJson(text).error}>
      {(control) => (
        <textarea
          {...control}
          className="code"
          placeholder={`e.g. ${example}`}
          spellCheck={false}
          value={text}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Labelled>
  );
}
