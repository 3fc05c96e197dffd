package access

import (
	"encoding/base64"
	"encoding/json"
	"time"

	"github.com/toolberth/toolberth/internal/seal"
)

// operatorAssertionLife allows for one command, and for clocks that differ.
const operatorAssertionLife = 10 * time.Minute

// AssertOperator returns what shows a worker that an [Operator] has the fleet key, which a
// caller with no token need not have.
func AssertOperator(key *seal.Key, operator *Caller) *seal.Signed {
	plain, _ := json.Marshal(Token{ // plain data always encodes
		ID: "operator", Caller: operator.Name, Tenant: operator.Tenant, Role: Admin, Expires: time.Now().Add(operatorAssertionLife).UTC(),
	})
	return signedClaims(key, base64.RawURLEncoding.EncodeToString(plain))
}
