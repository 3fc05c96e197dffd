package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/redact"
	"github.com/toolberth/toolberth/internal/upstream/child"
	"github.com/toolberth/toolberth/internal/upstream/sandbox"
)

// examineSandboxes adds what a worker of that fleet, on this machine, would make of each sandbox.
func examineSandboxes(file *config.File, fleet node.FleetOptions) {
	for i := range file.Servers {
		s := &file.Servers[i]
		ep := &s.Spec.Endpoint
		if ep.Sandbox == nil || ep.Command == "" || s.Spec.Disabled || s.Spec.Invalid != "" {
			continue
		}
		split, err := child.CheckSandbox(child.Command{
			Name: ep.Command, Args: ep.Args, Env: ep.Env, Dir: ep.Dir,
			Sandbox: ep.Sandbox, SecretFiles: slices.Concat(fleet.SecretFiles(), s.Spec.SecretFiles),
		})
		if refusal, ok := errors.AsType[*sandbox.Error](err); ok && refusal.Missing {
			s.NotFound = "on this machine, " + redact.Strike(ep, err.Error())
		} else if err != nil {
			s.Spec.Invalid = redact.Strike(ep, err.Error())
			s.Shown.Invalid = s.Spec.Invalid
		}
		for _, folder := range split {
			s.Notes = append(s.Notes, splitNote(ep, folder))
		}
	}
}

func splitNote(ep *events.Endpoint, folder string) config.Note {
	return config.Note{Text: fmt.Sprintf("%s holds toolberth's own files, or a denied path, so the sandbox gives only the rest of what is in it at the start; "+
		"the server can make no new file beside those, nor in the folders above them", redact.Strike(ep, folder))}
}
