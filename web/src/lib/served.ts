/** What the server wrote into the page. */
const meta = (name: string) => document.querySelector<HTMLMetaElement>(`meta[name="${name}"]`)?.content ?? "";

/** The content security policy admits only the style elements that carry this. */
export const styleNonce = meta("style-nonce");

/** The path of `public_url`, such as `/tocsin`, or nothing. */
export const pathPrefix = meta("path-prefix");

/** The project's `display_local_timezone`, known before the project is. */
export const prefersLocalTime = meta("local-time") === "true";

// The server also answers without the prefix, but the router knows its pages only under it.
if (!`${location.pathname}/`.startsWith(`${pathPrefix}/`)) {
  history.replaceState(null, "", pathPrefix + location.pathname + location.search + location.hash);
}
