package events

import (
	"encoding/json"
	"math"
	"slices"
)

// ReplicaCount is how many connections a server has, each on another worker. The zero
// value means one.
type ReplicaCount int

const (
	// MaxReplicas is the most connections that a server can have.
	MaxReplicas ReplicaCount = 256
	// AllWorkers asks for one on every eligible worker. In JSON it is "all".
	AllWorkers ReplicaCount = math.MaxInt32
)

const allWorkersJSON = `"all"`

// MarshalJSON writes a number, or "all".
func (n ReplicaCount) MarshalJSON() ([]byte, error) {
	if n == AllWorkers {
		return []byte(allWorkersJSON), nil
	}
	return json.Marshal(int(n))
}

// UnmarshalJSON reads a number, or "all".
func (n *ReplicaCount) UnmarshalJSON(data []byte) error {
	if string(data) == allWorkersJSON {
		*n = AllWorkers
		return nil
	}
	return json.Unmarshal(data, (*int)(n))
}

// Replicas tells callers where else than at its owner a server can be reached.
type Replicas struct {
	// Wanted counts the owner's own connection too.
	Wanted ReplicaCount `json:"wanted"`
	Others []Replica    `json:"others,omitempty"`
}

// Replica is a private record that holds one more connection to a server, in brief.
type Replica struct {
	Key   Key    `json:"key"`
	Owner string `json:"owner"`
	State State  `json:"state"`
	// Serving says that it has a connection which takes calls.
	Serving bool   `json:"serving,omitempty"`
	Cause   Cause  `json:"cause,omitempty"`
	Error   string `json:"error,omitempty"`
}

func (r *Replicas) clone() *Replicas {
	if r == nil {
		return nil
	}
	return &Replicas{r.Wanted, slices.Clone(r.Others)}
}
