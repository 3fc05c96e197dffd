package main

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/workers"
)

// member is the worker of serve or worker, with its config files. A gateway has a
// nil one, whose methods do nothing.
type member struct {
	configs          configs
	options          workers.Options
	labels, networks []string
	worker           *workers.Worker
}

func (m *member) addFlags(cmd *cobra.Command, allowStdio bool) {
	m.configs.addFlags(cmd)
	flags, o := cmd.Flags(), &m.options
	flags.StringArrayVar(&m.labels, "label", nil, "`KEY=VALUE` that a server's placement can ask for; may be repeated")
	flags.BoolVar(&o.AllowStdio, "allow-stdio", allowStdio, "run stdio servers, as this user")
	flags.StringSliceVar(&m.networks, "allow-network", nil, "private `CIDR` that on-demand servers may be in; may be repeated")
	flags.IntVar(&o.MaxOnDemand, "max-on-demand", 0, "`number` of on-demand connections that this worker holds (default 1000)")
	flags.IntVar(&o.MaxOnDemandPerTenant, "max-on-demand-per-tenant", 0, "`number` of those that one tenant may have (default 256)")
	flags.DurationVar(&o.OnDemandIdle, "on-demand-idle", 0, "how long an unused on-demand server stays (default 5m)")
	flags.IntVar(&o.MaxDials, "max-dials", 0, "`number` of connections being made at once (default 128)")
	flags.IntVar(&o.MaxDialsPerHost, "max-dials-per-host", 0, "`number` of those to one host (default 32)")
	flags.IntVar(&o.RebalanceRate, "rebalance-rate", 0, "`number` of servers handed over a second (default 100)")
}

// prepare checks the flags and reads the config files.
func (m *member) prepare(a *app) error {
	if m == nil {
		return nil
	}
	o := &m.options
	if min(o.MaxOnDemand, o.MaxOnDemandPerTenant, o.MaxDials, o.MaxDialsPerHost, o.RebalanceRate) < 0 || o.OnDemandIdle < 0 {
		return usagef("the --max-* flags, --rebalance-rate and --on-demand-idle cannot be negative")
	}
	o.ID, o.Labels = workers.NewID(), map[string]string{}
	for _, label := range m.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return usagef("--label %q is not KEY=VALUE", label)
		} else if old, twice := o.Labels[key]; twice && old != value {
			return usagef("--label %s is given two values", key)
		}
		o.Labels[key] = value
	}
	for _, network := range m.networks {
		prefix, err := netip.ParsePrefix(network)
		if err != nil {
			return usagef("--allow-network %q is not a CIDR range, such as 10.0.0.0/8", network)
		}
		o.AllowNetworks = append(o.AllowNetworks, prefix.Masked())
	}
	return m.configs.load(a.log)
}

// start registers the config files' servers and then starts the worker, so that it
// never starts a server that they no longer have.
func (m *member) start(ctx context.Context, f *fleet, replicas int, drain time.Duration) (err error) {
	if m == nil {
		return nil
	}
	if err := m.configs.follow(ctx, f); err != nil {
		return err
	}
	o := m.options
	o.Namespace, o.Key, o.Logger = f.namespace, f.key, f.log
	o.Replicas, o.Drain, o.Version = replicas, drain, buildVersion()
	o.Metrics, o.Traces = f.registry, f.traces
	if m.worker, err = workers.Start(ctx, f.conn, o); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	return nil
}

func (m *member) id() string {
	if m == nil {
		return ""
	}
	return m.options.ID
}

func (m *member) ready() error {
	if m == nil {
		return nil
	}
	return m.worker.Ready()
}

func (m *member) failed() <-chan error {
	if m == nil {
		return nil
	}
	return m.worker.Failed()
}

// stop hands the servers over and drains, after the context of start has ended.
func (m *member) stop(ctx context.Context) {
	if m == nil {
		return
	}
	if m.worker != nil {
		m.worker.Shutdown(ctx)
	}
	m.configs.following.Wait()
}
