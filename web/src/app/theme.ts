import { type CSSVariablesResolver, createTheme } from "@mantine/core";

const shades = (list: string) =>
  list.split(" ") as [string, string, string, string, string, string, string, string, string, string];

export const theme = createTheme({
  fontFamily: "Inter, system-ui, sans-serif",
  fontFamilyMonospace: 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace',
  fontSizes: { xs: "0.75rem", sm: "0.8125rem", md: "0.8125rem", lg: "0.9375rem", xl: "1.125rem" },
  headings: {
    fontWeight: "600",
    sizes: {
      h1: { fontSize: "1.25rem", lineHeight: "1.5" },
      h2: { fontSize: "0.875rem", lineHeight: "1.5" },
      h3: { fontSize: "0.8125rem", lineHeight: "1.5" },
    },
  },
  defaultRadius: 6,
  cursorType: "pointer",
  respectReducedMotion: true,
  primaryColor: "brand",
  primaryShade: { light: 7, dark: 7 },
  colors: {
    brand: shades("#f0f1fe #e0e2fc #c5c9f9 #aab0f6 #969df3 #7c83e8 #6369dc #4f55d0 #4247b5 #363a94"),
    red: shades("#fef1f1 #fddede #fbc0c0 #f9a0a0 #f78585 #ee6060 #dc4040 #c52a2a #ab2222 #8f1d1d"),
    gray: shades("#f8f8fa #f2f2f5 #e9e9ee #e0e1e6 #cfd0d8 #a6a8b3 #62656f #4b4d57 #33353d #1d1e24"),
    dark: shades("#e4e5ea #c3c5ce #a2a5b1 #6c6f7b #34363f #2a2c34 #202228 #17181c #121316 #0d0e10"),
  },
  components: {
    Button: { defaultProps: { size: "xs" }, styles: { root: { fontWeight: 500 } } },
    ActionIcon: { defaultProps: { variant: "subtle", color: "gray" } },
    Tooltip: {
      defaultProps: {
        openDelay: 200,
        multiline: true,
        maw: 360,
        fz: "xs",
        events: { hover: true, focus: true, touch: true },
      },
    },
    // At its size the usual corners would make it look like a radio button.
    Checkbox: { defaultProps: { radius: 4 } },
    // Or every closed list would be drawn again with each key typed in a form.
    Combobox: { defaultProps: { keepMounted: false } },
    Menu: { defaultProps: { shadow: "md", withInitialFocusPlaceholder: false } },
    Popover: { defaultProps: { shadow: "md" } },
    Modal: {
      defaultProps: { closeButtonProps: { "aria-label": "Close" } },
      styles: { title: { fontWeight: 600, fontSize: "0.9375rem" } },
    },
    ModalHeader: { defaultProps: { role: "presentation" } },
    Table: { defaultProps: { verticalSpacing: 6, horizontalSpacing: "sm" } },
  },
});

// Mantine's own shades for text on a tint are too pale to read.
const TONES = { red: "bad", green: "good", teal: "good", blue: "busy", yellow: "warn", orange: "warn" };
const readable = {
  "--mantine-color-text": "var(--text)",
  "--mantine-color-dimmed": "var(--text-dim)",
  "--mantine-color-placeholder": "var(--text-dim)",
  "--mantine-color-error": "var(--bad)",
  ...Object.fromEntries(
    Object.entries(TONES).flatMap(([color, tone]) =>
      ["text", "light-color", "outline"].map((use) => [`--mantine-color-${color}-${use}`, `var(--${tone})`]),
    ),
  ),
};

export const variables: CSSVariablesResolver = () => ({ variables: {}, light: readable, dark: readable });
