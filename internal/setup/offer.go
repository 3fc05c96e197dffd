package setup

import (
	"slices"

	"github.com/toolberth/toolberth/internal/setup/edit"
)

// asks is what a client lets a server ask for. Each kind includes those before it.
type asks int

const (
	asksNothing asks = iota
	asksUser
	asksUserOrModel
)

// interactiveValues has the value of the key "interactive" for each kind.
var interactiveValues = []any{nil, "elicitation", true}

// offer is the capabilities that a client declares. Some servers list other tools for other ones.
type offer struct {
	roots bool
	asks  asks
}

func (o offer) with(other offer) offer { return offer{o.roots || other.roots, max(o.asks, other.asks)} }

// offerOf returns what an entry of toolberth's file tells its server.
func offerOf(entry map[string]any) offer {
	kind := slices.IndexFunc(interactiveValues, func(value any) bool { return edit.Equal(value, entry["interactive"]) })
	return offer{isOn(entry["roots"]), max(asks(kind), asksNothing)}
}

// Trial is a server as it would be for the clients that declare less than the others do.
type Trial struct {
	// Name is the trial's own in toolberth's file, and Of that of the server which those clients would share.
	Name, Of string
}

// AddTrials writes a trial to toolberth's file for each pending entry whose server is told of more than
// its client declares. The caller lists them, and calls [Plan.Adopt] for those whose lists differ.
func (p *Plan) AddTrials(taken []string) (trials []Trial, err error) {
	err = p.addServers(func(file *edit.Document) (added []namedServer) {
		trials = nil
		taken := p.namesTaken(file, taken)
		for _, e := range p.Pending() {
			if e.move == nil || e.move.server.offer == offerOf(file.Object(serversKey, e.Server)) || e.move.server.sharing == byProject {
				continue
			}
			i := slices.IndexFunc(added, func(other namedServer) bool {
				return other.offer == e.move.server.offer && edit.Equal(other.endpoint, e.move.server.endpoint)
			})
			if i < 0 {
				name := e.freeName(taken)
				i, taken = len(added), append(taken, name)
				added, trials = append(added, namedServer{name, e.move.server}), append(trials, Trial{name, e.Server})
			}
			e.trial = added[i].name
		}
		return added
	})
	return trials, err
}

// Adopt makes a trial the server of the entries that it was made for.
func (p *Plan) Adopt(t Trial) {
	for _, e := range p.Pending() {
		if e.trial == t.Name {
			e.Server = t.Name
		}
	}
}
