package pjrt

// DivideAsForCUDA has a plugin's programs written as a GPU's are, until undo is called.
func (p *Plugin) DivideAsForCUDA() (undo func()) {
	p.driver.approximates = true
	return func() { p.driver.approximates = false }
}
