package jinja

// The limits on a template. Those on steps and memory grow with the variables, so that long conversations fit.
const (
	baseSteps         = 10_000_000
	stepsPerInputByte = 8
	bytesPerStep      = 32 // searching, comparing or hashing this much text costs about as much as one operation

	baseMemory         = 64 << 20 // all that is allocated, whether or not it is still in use
	memoryPerInputByte = 32
	itemBytes          = 32  // an element of a list
	entryBytes         = 128 // an entry of a dict or a scope

	maxNesting    = 100  // of blocks and brackets in the source, and of macro calls
	maxStackDepth = 4000 // operations under way, and levels of a value that is being walked
)

// A machine keeps account of what one rendering has used.
type machine struct {
	steps, stepLimit    int64
	memory, memoryLimit int64
	depth, macroDepth   int
}

// allowFor raises the limits for some bytes of input.
func (m *machine) allowFor(bytes int) {
	m.stepLimit += stepsPerInputByte * int64(bytes)
	m.memoryLimit += memoryPerInputByte * int64(bytes)
}

func (m *machine) step(count int64) {
	if count > m.stepLimit-m.steps {
		panic(failf("it takes more than %d steps", m.stepLimit))
	}
	m.steps += count
}

// scan charges for reading some bytes of text.
func (m *machine) scan(bytes int) { m.step(int64(1 + bytes/bytesPerStep)) }

// allocate charges for count things of one size. Call it before making them.
func (m *machine) allocate(count int64, size int) {
	if size > 0 && count > (m.memoryLimit-m.memory)/int64(size) {
		panic(failf("it needs more than %d MiB of memory", m.memoryLimit>>20))
	}
	m.memory += count * int64(size)
}

// enter is called by everything that recurses, and is paired with leave.
func (m *machine) enter() {
	m.step(1)
	m.depth++
	if m.depth > maxStackDepth {
		panic(failf("operations or values nest more than %d deep", maxStackDepth))
	}
}

func (m *machine) leave() { m.depth-- }
