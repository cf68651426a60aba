import { standardKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Transaction } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef } from "react";

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--token-key)" },
  { tag: tags.string, color: "var(--token-string)" },
  { tag: tags.comment, color: "var(--faint)", fontStyle: "italic" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "12.5px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { caretColor: "var(--text)", padding: "12px 0" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--faint)", border: "none", padding: "0 6px" },
  ".cm-activeLine": { background: "none" },
  "&.cm-focused .cm-activeLine": { background: "var(--hover)" },
});

/** The one replacement that turns a text into another, so that the cursor and the scroll position stay. */
function difference(old: string, text: string) {
  const most = Math.min(old.length, text.length);
  let head = 0;
  while (head < most && old[head] === text[head]) head++;
  let tail = 0;
  while (tail < most - head && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  return { from: head, to: old.length - tail, insert: text.slice(head, text.length - tail) };
}

/** It has no undo of its own: the draft's serves the text and the canvas alike. */
export function YamlEditor({ text, onChange }: { text: string; onChange: (text: string) => void }) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const typed = useEffectEvent(onChange);

  useEffect(() => {
    if (!host.current) return;
    // In a shadow root CodeMirror adopts its styles. Elsewhere it writes a <style>, which the security policy bars.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    view.current = new EditorView({
      root,
      parent: root,
      extensions: [
        yaml(),
        theme,
        syntaxHighlighting(colours),
        lineNumbers(),
        highlightActiveLine(),
        keymap.of(standardKeymap),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": "Manifest", tabindex: "0" }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions[0]?.annotation(Transaction.remote)) typed(state.doc.toString());
        }),
      ],
    });
    return () => view.current?.destroy();
  }, []);

  useEffect(() => {
    const shown = view.current?.state.doc.toString() ?? text;
    if (shown === text) return;
    view.current?.dispatch({ changes: difference(shown, text), annotations: Transaction.remote.of(true) });
  }, [text]);

  return <div ref={host} className="yaml-editor" />;
}
