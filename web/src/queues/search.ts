export interface Search {
  where?: string;
  contains?: string;
}

/** What names a field of `message` or `job` is a condition in CEL. Anything else is text to look for. */
export function searchFor(typed: string): Search | undefined {
  const text = typed.trim();
  if (!text) return undefined;
  return /(?<![\w.@])(message|job)(\.\w|\[|\s*[=!<>]=?)/.test(text) ? { where: text } : { contains: text };
}
