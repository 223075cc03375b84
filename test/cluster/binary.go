package cluster

// SetBinary stands for a new image in the Deployment: controllers run it from their next start.
func (b *Bed) SetBinary(path string) { b.options.Binary = path }
