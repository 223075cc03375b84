package replacement

// NewRepacking is for tests that use the rig, which imports this package.
var NewRepacking = newRepacking
