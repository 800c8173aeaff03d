import { existsSync, readdirSync, readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

const server = process.env.TOCSIN_URL ?? "http://127.0.0.1:6789";

/** The bundle ships other people's code, so it ships their licences too. */
const licences: Plugin = {
  name: "licences",
  generateBundle() {
    const folders = new Map<string, string>();
    for (const id of this.getModuleIds()) {
      const [, folder, name] = /^(\/.*\/node_modules\/((?:@[^/]+\/)?[^/]+))\//.exec(id) ?? [];
      if (folder && name && existsSync(folder)) folders.set(name, folder);
    }
    const notices = [...folders].sort().map(([name, folder]) => {
      const { version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
      const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
      return `${name} ${version} (${license})\n\n${file ? readFileSync(`${folder}/${file}`, "utf8") : ""}`;
    });
    this.emitFile({ type: "asset", fileName: "LICENSES.txt", source: notices.join("\n\n-----\n\n") });
  },
};

/** A script of its own, before the bundle's: a part of the bundle would wait for the whole. */
const headStart: Plugin = {
  name: "head start",
  apply: "build",
  buildStart() {
    this.emitFile({ type: "chunk", id: "src/headStart.ts", name: "headStart" });
  },
  transformIndexHtml: {
    order: "post",
    handler(html, { bundle = {} }) {
      const { fileName } = Object.values(bundle).find(({ name }) => name === "headStart") ?? {};
      return html.replace(
        "<script ",
        `<script type="module" crossorigin src="./${fileName}"></script>\n    $&`,
      );
    },
  },
};

/** In development no server fills in the page. */
const blanks: Plugin = {
  name: "blanks",
  apply: "serve",
  transformIndexHtml: (html) => html.replaceAll(/{{\w+}}/g, ""),
};

export default defineConfig({
  base: "./", // The server puts its path prefix in the page, and the other files find each other from there.
  plugins: [licences, headStart, blanks],
  build: {
    outDir: "../src/tocsin/server/static",
    emptyOutDir: true,
    target: "es2022",
    modulePreload: { polyfill: false },
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    rollupOptions: {
      // Libraries mark their modules "use client", which means nothing without server rendering.
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
  server: { proxy: { "/api": server, "/login": server } },
});
