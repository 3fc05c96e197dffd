package access

import "testing"

func TestOnlyAnOperatorMayBackUpOrRestore(t *testing.T) {
	if !Operator("ops", "acme").May(BackUp, Target{}) || (&Caller{Name: "admin", Tenant: "acme", Role: Admin}).May(BackUp, Target{}) {
		t.Error("a backup has every tenant, and so is for an operator and for no token")
	}
}
