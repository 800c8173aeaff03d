import { Anchor, type AnchorProps } from "@mantine/core";
import { Link, type LinkProps } from "react-router";

export function TextLink(props: AnchorProps & Omit<LinkProps, keyof AnchorProps>) {
  return <Anchor component={Link} inherit {...props} />;
}
