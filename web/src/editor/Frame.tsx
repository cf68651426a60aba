import { Copy, Download, Redo2, Save, Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import type { Plural } from "../api/types";
import { FormContext } from "../forms/form";
import { useLinks } from "../shell/links";
import { Button, IconButton } from "../ui/Button";
import { download } from "../ui/download";
import { capitalized } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Heading } from "../ui/Page";
import { toast, useAct } from "../ui/toasts";
import { Conflict } from "./Conflict";
import { useShortcuts } from "./shortcuts";
import type { Draft } from "./useDraft";
import type { Saving } from "./useSaving";

interface Props {
  plural: Plural;
  draft: Draft;
  saving: Saving;
  badges?: ReactNode;
  tools?: ReactNode;
  children: ReactNode;
}

/** What both editors have: the bar with undo and Save, and all that can stand in the way of saving. */
export function Frame({ plural, draft, saving, badges, tools, children }: Props) {
  const act = useAct();
  const { undo, redo, obstacle } = draft;
  useShortcuts({ "mod+s": obstacle ? () => toast(obstacle, true) : saving.save });
  useShortcuts(
    { "mod+z": undo, "mod+shift+z": redo, "mod+y": redo },
    ({ target }) => !(target instanceof Element && target.closest("[data-own-undo]")),
  );
  const copy = () => act(() => navigator.clipboard.writeText(draft.text).then(() => "Copied the YAML"));
  return (
    <div className="editor">
      <div className="editor-bar">
        <Heading
          title={saving.name || "Unnamed"}
          parent={{ title: capitalized(plural), to: useLinks().list(plural) }}
          badges={
            <>
              {badges}
              {saving.dirty && <span className="tag">Unsaved changes</span>}
            </>
          }
        />
        <IconButton icon={Undo2} label="Undo" disabled={!undo} onClick={undo} />
        <IconButton icon={Redo2} label="Redo" disabled={!redo} onClick={redo} />
        <IconButton
          icon={Download}
          label="Download the YAML"
          onClick={() => download(`${saving.name}.yaml`, draft.text)}
        />
        {tools}
        <Button icon={Save} tone="primary" title={obstacle} disabled={!saving.save} onClick={saving.save}>
          Save
        </Button>
      </div>
      {saving.manager && (
        <Notice
          tone="busy"
          action={
            <Button icon={Copy} onClick={copy}>
              Copy YAML for Git
            </Button>
          }
        >
          <strong>{saving.manager} manages this resource</strong>, and may undo what you save here. To make a
          change last, commit the YAML.
        </Notice>
      )}
      {draft.syntaxError && (
        <Notice tone="bad">
          The YAML cannot be read, so only its text can be edited. {draft.syntaxError}
        </Notice>
      )}
      <FormContext value={draft}>{children}</FormContext>
      {saving.conflict && <Conflict mine={draft.text} {...saving.conflict} />}
    </div>
  );
}
