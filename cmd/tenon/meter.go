package main

import (
	"fmt"
	"io"
	"time"
)

// meterDelay keeps quick work from showing a meter.
const meterDelay = time.Second

// A meter shows how far a job has come, on one line of a terminal.
type meter struct {
	w     io.Writer // nil if nobody is watching
	unit  string
	began time.Time
	width int // of the line that is showing

	before, count int // the inputs before the present group, and in it
}

func (m *meter) startGroup(unit string, before, count int) {
	if m.began.IsZero() {
		m.began = time.Now()
	}
	m.unit, m.before, m.count = unit, before, count
}

// report takes how much of the present group is done, in any measure.
func (m *meter) report(done, total int) {
	if m.w == nil || time.Since(m.began) < meterDelay {
		return
	}
	inputs := fmt.Sprintf("%ss %d to %d", m.unit, m.before+1, m.before+m.count)
	if m.count == 1 {
		inputs = fmt.Sprintf("%s %d", m.unit, m.before+1)
	}
	m.width, _ = fmt.Fprintf(m.w, "\r%s: %3d%%", inputs, 100*done/max(total, 1))
}

// clear makes way for results, which may go to the same terminal.
func (m *meter) clear() {
	if m.width > 0 {
		fmt.Fprintf(m.w, "\r%*s\r", m.width, "")
		m.width = 0
	}
}
