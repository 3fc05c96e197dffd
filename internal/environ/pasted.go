package environ

import "github.com/toolberth/toolberth/internal/lazyregexp"

// steering matches the variables that choose what a process runs or reads, or where it connects.
var steering = lazyregexp.New(`(?i)^(LD_|DYLD_|PYTHON|PERL5|RUBY|NODE_|NPM_CONFIG_|UV_|PIP_|GIT_|JAVA_|DOTNET_|BASH_|XDG_|SSL_|TOOLBERTH_)|` +
	`^(HOME|ENV|IFS|PWD|SHELL|COMSPEC|TMPDIR|TEMP|TMP|GOOGLE_APPLICATION_CREDENTIALS)$|` +
	`(PATH|PATHEXT|FILE|DIR|CONFIG|ASKPASS|PROXY|OPTIONS|OPTS|COMMAND|CMD|HELPER|PROCESS|SOCK|URL|URI|HOST|ENDPOINT)$`)

// Steers reports whether a variable decides more than whose account a child uses, so that
// a caller must not be able to set it.
func Steers(name string) bool { return steering.MatchString(name) }
