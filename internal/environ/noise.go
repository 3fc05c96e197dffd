package environ

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/glob"
)

// noise has globs of the variables that tell only of a shell, a terminal window, a login
// or one run of a client. A variable that is not known to be noise counts.
var noise = strings.Fields(`
	_ SHLVL PWD OLDPWD INIT_CWD COLUMNS LINES PS? PROMPT* HIST* LS_COLORS LSCOLORS GPG_TTY
	TERM TERM_* TERMINFO* COLORTERM COLORFGBG LC_TERMINAL* WINDOWID WINDOW STY TMUX TMUX_PANE ZELLIJ*
	ITERM_* KITTY_* WEZTERM_* ALACRITTY_* GHOSTTY_* KONSOLE_* GNOME_TERMINAL_* VTE_VERSION TILIX_ID TERMINATOR_* WARP_*
	WT_SESSION WT_PROFILE_ID SHELL_SESSION_ID STARSHIP_* ATUIN_* P9K_* _P9K_* POSH_* DIRENV_* __MISE_* FNM_MULTISHELL_PATH
	SSH_TTY SSH_CLIENT SSH_CONNECTION XDG_SESSION_ID XDG_VTNR XDG_ACTIVATION_TOKEN DESKTOP_STARTUP_ID GIO_LAUNCHED_*
	INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MANAGERPID MEMORY_PRESSURE_* SECURITYSESSIONID XPC_* LaunchInstanceID __CFBundleIdentifier WSL_INTEROP
	VSCODE_* CURSOR_TRACE_ID AGENT AI_AGENT CLAUDECODE CLAUDE_PID CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SESSION_ID CLAUDE_CODE_SSE_PORT CLAUDE_CODE_MESSAGING_*
	CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_EXECPATH CLAUDE_CODE_*_SESSION_ID CLAUDE_EFFORT OSC7577_TOKEN PROGRAM_RESUME_TOKEN
	CODEX_THREAD_ID CODEX_SESSION_ID CODEX_AGENT_ID CODEX_TOOL_CALL_ID CODEX_MCP_PARENT_* CODEX_MANAGED_*
	GEMINI_CLI GEMINI_CLI_IN_SHELL GEMINI_CLI_NESTED_SESSION GEMINI_CLI_NO_RELAUNCH GEMINI_CLI_IDE_* OPENCODE OPENCODE_PID OPENCODE_RUN_ID`)

// WithoutNoise returns the variables by which two clients need a child each. One that the
// globs name in full always counts.
func WithoutNoise(variables map[string]string, globs []string) map[string]string {
	kept := map[string]string{}
	for name, value := range variables {
		switch {
		case slices.Contains(globs, name):
			kept[name] = value
		case folded(name) == "PATH":
			kept[name] = plainPath(value)
		case !glob.Match(noise, name):
			kept[name] = value
		}
	}
	return kept
}

// plainPath returns the folders that a PATH really searches. Nested shells repeat some,
// fnm gives each shell a link of its own, and Codex each run a folder for its helpers.
func plainPath(path string) string {
	var folders []string
	for _, folder := range filepath.SplitList(path) {
		target, err := filepath.EvalSymlinks(folder)
		if err == nil && !slices.Contains(folders, target) && !strings.HasPrefix(filepath.Base(folder), "codex-arg0") {
			folders = append(folders, target)
		}
	}
	return strings.Join(folders, string(filepath.ListSeparator))
}
