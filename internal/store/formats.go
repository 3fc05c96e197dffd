package store

import "errors"

// The format of each payload, which it carries as "v". One rises only when an older
// reader would misread that payload, and the others stay as they are.
const (
	// RecordFormat is the newest format of a record that this build may write.
	RecordFormat  = 1
	jobFormat     = 1
	beatFormat    = 1
	fleetFormat   = 1
	floorFormat   = 1
	failureFormat = 1
	// rotatedFleetFormat is for a store with more than one key, which the first release must refuse.
	rotatedFleetFormat = 2
)

// ErrNewerFormat is stored data that only a later version may write.
var ErrNewerFormat = errors.New("it was written by a newer toolberth; upgrade this one")
