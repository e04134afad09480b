/** Who runs the command, for the audit log. */
export const BY = `shell:${process.env.SUDO_USER ?? process.env.USER ?? process.getuid?.() ?? "unknown"}`;
