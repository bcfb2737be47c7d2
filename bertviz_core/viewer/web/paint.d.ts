// What the scripts that tsc checks use of paint.js.

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes?: Record<string, unknown>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag];
