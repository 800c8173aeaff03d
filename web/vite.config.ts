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

export default defineConfig({
  plugins: [licences],
  build: {
    outDir: "../src/tocsin/server/static",
    emptyOutDir: true,
    target: "es2022",
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    rollupOptions: {
      // Libraries mark their modules "use client", which means nothing without server rendering.
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
  server: { proxy: { "/api": server } },
});
