package store

import (
	"context"
	"encoding/json"
)

// FollowFleet gives changed the store's identity, and each new one after a wipe, until ctx ends.
func (s State) FollowFleet(ctx context.Context, changed func(Fleet)) {
	s.Follow(ctx, fleetKey, Follower{Entry: func(e Entry) {
		var fleet Fleet
		if json.Unmarshal(e.Value, &fleet) == nil {
			changed(fleet)
		}
	}})
}
