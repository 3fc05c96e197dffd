package audit

// KeyRotate is the act of changing the fleet key. Its name is the new key's ID.
const KeyRotate = "key-rotate"
