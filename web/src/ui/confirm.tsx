import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { createStore } from "./store";

interface Question {
  title: string;
  text: string;
  action: string;
}

const asking = createStore<(Question & { answer: (yes: boolean) => void }) | null>(null);

export function confirm(question: Question): Promise<boolean> {
  return new Promise((resolve) => {
    const answer = (yes: boolean) => {
      asking.update(() => null);
      resolve(yes);
    };
    asking.update(() => ({ ...question, answer }));
  });
}

export function Confirmation() {
  const question = asking.useValue();
  if (!question) return null;
  return (
    <Dialog
      title={question.title}
      onClose={() => question.answer(false)}
      onSubmit={() => question.answer(true)}
      actions={
        <Button type="submit" tone="danger">
          {question.action}
        </Button>
      }
    >
      <p>{question.text}</p>
    </Dialog>
  );
}
