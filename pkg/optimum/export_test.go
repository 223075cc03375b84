package optimum

// SetEffort changes the work after which Bound gives up on an exact result.
func (b *Bounder) SetEffort(effort int) { b.effort = effort }
