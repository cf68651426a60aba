import { JsonInput, readJson } from "../ui/JsonInput";

/** What a test or a start is given, as typed. */
export interface Input {
  input: string;
  params: string;
}

export const NO_INPUT: Input = { input: "", params: "" };

export function bodyOf(typed: Input) {
  const [input, params] = [readJson(typed.input), readJson(typed.params)];
  const error = input.error ?? params.error;
  if (error) throw new Error(error);
  return { input: input.value, params: params.value };
}

export interface InputProps {
  input: Input;
  onInput: (input: Input) => void;
}

export function RunInput({ input, onInput }: InputProps) {
  return (
    <>
      <JsonInput
        label="The job's message"
        example='{"id": 1}'
        text={input.input}
        onChange={(text) => onInput({ ...input, input: text })}
      />
      <JsonInput
        label="Parameters"
        example='{"vat": 0.07}'
        text={input.params}
        onChange={(text) => onInput({ ...input, params: text })}
      />
    </>
  );
}
