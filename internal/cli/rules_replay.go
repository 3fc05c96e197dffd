package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rules"
)

// replay judges audited calls by a file's rules.
type replay struct {
	servers  map[string]*replayedServer // those with rules
	report   replayReport
	findings map[findingKey]*finding
}

type replayedServer struct {
	rules       *rules.Set
	annotations map[string]string // by tool
}

// replayReport counts the calls of the servers that have rules in the file.
type replayReport struct {
	Calls    int `json:"calls"`
	Allowed  int `json:"allowed"`
	Denied   int `json:"denied"`
	Held     int `json:"held"`
	Unjudged int `json:"unjudged"`
	// Dropped counts records of any kind that never reached the audit stream.
	Dropped  int        `json:"dropped,omitempty"`
	Findings []*finding `json:"findings"`
}

// The verdicts of findings.
const (
	wouldDeny = "denied"
	wouldHold = "held"
	notJudged = "unjudged"
)

// finding is the calls of one caller to one tool that were not allowed, for one reason.
type finding struct {
	findingKey
	Person string    `json:"person,omitempty"`
	Calls  int       `json:"calls"`
	Last   time.Time `json:"last"`
}

type findingKey struct {
	Verdict string `json:"verdict"`
	Server  string `json:"server"`
	Tool    string `json:"tool"`
	Caller  string `json:"caller"`
	Rule    int    `json:"rule"`
	Reason  string `json:"reason,omitempty"`
}

// newReplay needs only a file's rules to be sound, so it works where the servers' secrets are not set.
func newReplay(file *config.File) (*replay, error) {
	r := &replay{servers: map[string]*replayedServer{}, findings: map[findingKey]*finding{}, report: replayReport{Findings: []*finding{}}}
	for _, s := range file.Servers {
		if len(s.RuleFaults) > 0 {
			return nil, fmt.Errorf("%s: server %q: %s", file.Path, s.Spec.Name, s.RuleFaults[0])
		}
		set, err := rules.Compile(s.Spec.Rules)
		if err != nil {
			return nil, fmt.Errorf("%s: server %q: %w", file.Path, s.Spec.Name, err)
		}
		if len(s.Spec.Rules) > 0 {
			r.servers[s.Spec.Name] = &replayedServer{rules: set, annotations: map[string]string{}}
		}
	}
	return r, nil
}

func (s *replayedServer) setTools(tools []events.Definition) {
	for _, tool := range tools {
		s.annotations[tool.Name] = gjson.Get(string(tool.JSON), "annotations").Raw
	}
}

func (s *replayedServer) judge(record audit.Record) rules.Verdict {
	annotations, listed := s.annotations[record.Name]
	var groups []string
	for _, group := range gjson.Parse(string(record.Groups)).Array() {
		groups = append(groups, group.Str)
	}
	return s.rules.Judge(rules.Call{
		Tool: record.Name, Annotations: annotations, Caller: record.Caller, Groups: groups,
		Params: []byte(`{"arguments":` + record.Arguments + `}`),
		Unknown: rules.Unknown{
			Arguments: !record.HasArguments(), Annotations: !listed,
			// Only people have groups, and those are kept where arguments are.
			Groups: access.IsPerson(record.Caller) && record.Arguments == "",
		},
	})
}

func (r *replay) add(record audit.Record) {
	if record.Act == audit.Dropped {
		r.report.Dropped += int(record.Count)
	}
	server := r.servers[record.Server]
	if server == nil || record.Act != mcpwire.MethodCallTool || record.Name == "" || record.Outcome == string(events.UnknownTool) {
		return
	}
	r.report.Calls++
	verdict := server.judge(record)
	key := findingKey{Server: record.Server, Tool: record.Name, Caller: record.Caller, Rule: verdict.Rule, Reason: verdict.Reason}
	switch verdict.Action {
	case events.RuleAllow:
		r.report.Allowed++
		return
	case events.RuleApprove:
		key.Verdict = wouldHold
		r.report.Held++
	case rules.Undecided:
		key.Verdict = notJudged
		r.report.Unjudged++
	default:
		key.Verdict = wouldDeny
		r.report.Denied++
	}
	f := r.findings[key]
	if f == nil {
		f = &finding{findingKey: key, Person: record.Person}
		r.findings[key], r.report.Findings = f, append(r.report.Findings, f)
	}
	f.Calls++
	if record.Time.After(f.Last) {
		f.Last = record.Time
	}
}

// finish returns the report, with its findings by verdict and the largest first.
func (r *replay) finish() replayReport {
	slices.SortStableFunc(r.report.Findings, func(a, b *finding) int { return cmp.Or(strings.Compare(a.Verdict, b.Verdict), b.Calls-a.Calls) })
	return r.report
}
