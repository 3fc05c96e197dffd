package cli

import (
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/workers"
)

// workerFlags describe the worker of serve, worker or stdio, with its config files.
type workerFlags struct {
	given                     workers.Options
	configs, labels, networks []string
	dialect                   dialectFlag
	catalogs                  sizeFlag
}

func (w *workerFlags) add(cmd *cobra.Command, allowStdio bool) {
	flags, o := cmd.Flags(), &w.given
	flags.StringArrayVar(&w.configs, "config", nil, "config `file` whose servers to register and keep current; may be repeated")
	w.dialect.add(cmd)
	flags.StringArrayVar(&w.labels, "label", nil, "`KEY=VALUE` that a server's placement can ask for; may be repeated")
	flags.BoolVar(&o.AllowStdio, "allow-stdio", allowStdio, "run stdio servers, as this user")
	flags.StringSliceVar(&w.networks, "allow-network", nil, "private `CIDR` that on-demand servers, and those from the HTTP API, may be in; may be repeated")
	flags.IntVar(&o.MaxOnDemand, "max-on-demand", 0, "`number` of on-demand connections that this worker holds (default 1000)")
	flags.IntVar(&o.MaxOnDemandPerTenant, "max-on-demand-per-tenant", 0, "`number` of those that one tenant may have (default 256)")
	flags.DurationVar(&o.OnDemandIdle, "on-demand-idle", 0, "how long an unused on-demand server stays (default 5m)")
	flags.DurationVar(&o.KeepRemoved, "keep-removed", 0, "how long a removed server's events stay (default 24h)")
	flags.Var(&w.catalogs, "max-tenant-catalogs", "most `bytes` of one tenant's catalogs, past the first 128KiB of each (default 96MiB)")
	flags.IntVar(&o.MaxDials, "max-dials", 0, "`number` of connections being made at once (default 128)")
	flags.IntVar(&o.MaxDialsPerHost, "max-dials-per-host", 0, "`number` of those to one host (default 32)")
	flags.IntVar(&o.RebalanceRate, "rebalance-rate", 0, "`number` of servers handed over a second (default 100)")
}

// options checks the flags. With config files, SIGHUP reloads them from now on.
func (w *workerFlags) options() (*node.WorkerOptions, error) {
	o := w.given
	if min(o.MaxOnDemand, o.MaxOnDemandPerTenant, o.MaxDials, o.MaxDialsPerHost, o.RebalanceRate) < 0 || o.OnDemandIdle < 0 {
		return nil, usagef("the --max-* flags, --rebalance-rate and --on-demand-idle cannot be negative")
	}
	if o.KeepRemoved < 0 {
		return nil, usagef("--keep-removed cannot be negative")
	}
	o.MaxTenantCatalogs = int(w.catalogs)
	o.Labels = map[string]string{}
	for _, label := range w.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return nil, usagef("--label %q is not KEY=VALUE", label)
		} else if old, twice := o.Labels[key]; twice && old != value {
			return nil, usagef("--label %s is given two values", key)
		}
		o.Labels[key] = value
	}
	for _, network := range w.networks {
		prefix, err := netip.ParsePrefix(network)
		if err != nil {
			return nil, usagef("--allow-network %q is not a CIDR range, such as 10.0.0.0/8", network)
		}
		o.AllowNetworks = append(o.AllowNetworks, prefix.Masked())
	}
	configs := node.ConfigOptions{Paths: w.configs, Dialect: string(w.dialect)}
	if len(w.configs) > 0 {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		configs.Reload = hangups
	}
	return &node.WorkerOptions{Options: o, Configs: configs}, nil
}
