package run

// Each is Parallel for work that needs no Worker, and for callers that know a frame only by this method.
func (f *Frame) Each(chunks int, body func(chunk int)) error {
	return f.Parallel(chunks, func(_ *Worker, chunk int) { body(chunk) })
}
