package pytorch

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	mostPickleBytes = 100 << 20
	mostOperations  = 1 << 23 // which bounds the stack, the memo and the containers too
)

// A pickled value is nil, a bool, an int64, a string, one of these, a *storage or a *view.
// Nothing is ever copied or hashed by its content, so sharing costs nothing until the walk for names.
type (
	tuple  []any
	list   struct{ items []any }
	dict   struct{ items []any } // keys and values in turn
	global string                // one that is known, as "module.name"
	opaque struct{}              // a value that no tensor depends on, such as a float
)

// An unpickler reads the binary protocols, 2 to 5.
type unpickler struct {
	in         *bufio.Reader
	offset     int64
	operations int
	err        error // the first, after which reads give zeros

	stack    []any
	marks    []int
	memo     map[uint64]any
	storages map[string]*storage
}

func newUnpickler(r io.Reader) *unpickler {
	return &unpickler{in: bufio.NewReader(r), storages: map[string]*storage{}}
}

func (u *unpickler) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = cutOff("it ends inside a pickle")
	}
	if u.err == nil {
		u.err = err
	}
}

func (u *unpickler) damaged(what string) {
	u.fail(fmt.Errorf("the pickle is damaged at byte %d: %s", u.offset, what))
}

// load reads the next pickle.
func (u *unpickler) load() (any, error) {
	u.stack, u.marks, u.memo = nil, nil, map[uint64]any{}
	for u.err == nil {
		u.operations++
		if u.operations > mostOperations {
			return nil, fmt.Errorf("the pickle passes the limit of %d operations", mostOperations)
		}
		opcode := byte(u.number(1))
		if opcode == '.' { // STOP
			result := u.pop()
			return result, u.err
		}
		if !u.constant(opcode) && !u.container(opcode) {
			u.operate(opcode)
		}
	}
	return nil, u.err
}

// constant carries out an opcode that pushes a plain value, if it is one.
func (u *unpickler) constant(opcode byte) bool {
	switch opcode {
	case 'N': // NONE
		u.push(nil)
	case 0x88, 0x89: // NEWTRUE, NEWFALSE
		u.push(opcode == 0x88)
	case 'K': // BININT1
		u.push(int64(u.number(1)))
	case 'M': // BININT2
		u.push(int64(u.number(2)))
	case 'J': // BININT
		u.push(int64(int32(u.number(4))))
	case 0x8a: // LONG1
		if size := int(u.number(1)); size <= 8 {
			unused := 64 - 8*size
			u.push(int64(u.number(size)) << unused >> unused)
		} else {
			u.text(uint64(size))
			u.push(opaque{})
		}
	case 'G': // BINFLOAT
		u.number(8)
		u.push(opaque{})
	case 'U', 'C', 0x8c: // SHORT_BINSTRING, SHORT_BINBYTES, SHORT_BINUNICODE
		u.push(u.text(u.number(1)))
	case 'T', 'B', 'X': // BINSTRING, BINBYTES, BINUNICODE
		u.push(u.text(u.number(4)))
	case 0x8d, 0x8e, 0x96: // BINUNICODE8, BINBYTES8, BYTEARRAY8
		u.push(u.text(u.number(8)))
	default:
		return false
	}
	return true
}

// container carries out an opcode that makes or fills a container, if it is one.
func (u *unpickler) container(opcode byte) bool {
	switch opcode {
	case ')': // EMPTY_TUPLE
		u.push(tuple{})
	case 0x85, 0x86, 0x87: // TUPLE1 to TUPLE3
		u.push(u.popMany(int(opcode - 0x84)))
	case 't', 0x91: // TUPLE, FROZENSET
		u.push(u.popMarked())
	case ']', 0x8f: // EMPTY_LIST, EMPTY_SET
		u.push(&list{})
	case '}': // EMPTY_DICT
		u.push(&dict{})
	case 'a': // APPEND
		u.extend(u.popMany(1))
	case 'e', 0x90: // APPENDS, ADDITEMS
		u.extend(u.popMarked())
	case 's': // SETITEM
		u.update(u.popMany(2))
	case 'u': // SETITEMS
		u.update(u.popMarked())
	default:
		return false
	}
	return true
}

func (u *unpickler) operate(opcode byte) {
	switch opcode {
	case 0x80: // PROTO
		u.number(1)
	case 0x95: // FRAME
		u.number(8)
	case '(': // MARK
		u.marks = append(u.marks, len(u.stack))
	case 'q': // BINPUT
		u.memo[u.number(1)] = u.top()
	case 'r': // LONG_BINPUT
		u.memo[u.number(4)] = u.top()
	case 0x94: // MEMOIZE
		u.memo[uint64(len(u.memo))] = u.top()
	case 'h': // BINGET
		u.recall(u.number(1))
	case 'j': // LONG_BINGET
		u.recall(u.number(4))
	case 'c', 'i': // GLOBAL, INST
		u.pushResult(findGlobal(u.line(), u.line()))
		if opcode == 'i' {
			u.damaged("it makes an object")
		}
	case 0x93: // STACK_GLOBAL
		names := u.popMany(2)
		module, _ := names[0].(string)
		name, _ := names[1].(string)
		u.pushResult(findGlobal(module, name))
	case 'R': // REDUCE
		call := u.popMany(2)
		u.pushResult(u.reduce(call[0], call[1]))
	case 'Q': // BINPERSID
		u.pushResult(u.storageFor(u.pop()))
	case 'b': // BUILD, by which a state_dict gets its _metadata
		u.pop()
		if _, ok := u.top().(*dict); !ok {
			u.damaged("it sets the state of what is not a dict")
		}
	default:
		u.fail(fmt.Errorf("the pickle has opcode %#02x at byte %d: %w", opcode, u.offset-1, errors.ErrUnsupported))
	}
}

// advance counts bytes that are about to be read, and reports whether they may be.
func (u *unpickler) advance(n uint64) bool {
	if n > uint64(mostPickleBytes-u.offset) {
		u.fail(fmt.Errorf("the pickle passes the limit of %d MiB", mostPickleBytes>>20))
	}
	if u.err == nil {
		u.offset += int64(n)
	}
	return u.err == nil
}

// number reads up to 8 bytes, the lowest first.
func (u *unpickler) number(size int) uint64 {
	if !u.advance(uint64(size)) {
		return 0
	}
	var word [8]byte
	peeked, err := u.in.Peek(size)
	u.fail(err)
	_, _ = u.in.Discard(copy(word[:], peeked)) // they are in the buffer
	return binary.LittleEndian.Uint64(word[:])
}

func (u *unpickler) text(size uint64) string {
	var text strings.Builder // which grows only as the bytes arrive
	u.advance(size)
	for u.err == nil && size > 0 {
		piece := min(size, uint64(u.in.Size()))
		peeked, err := u.in.Peek(int(piece))
		u.fail(err)
		text.Write(peeked)
		_, _ = u.in.Discard(len(peeked))
		size -= piece
	}
	return text.String()
}

func (u *unpickler) line() string {
	line, err := u.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		u.damaged("a global's name does not end")
	}
	u.fail(err)
	u.advance(uint64(len(line)))
	return strings.TrimSuffix(string(line), "\n")
}

func (u *unpickler) push(value any) { u.stack = append(u.stack, value) }

func (u *unpickler) pushResult(value any, err error) {
	u.fail(err)
	u.push(value)
}

func (u *unpickler) top() any {
	if len(u.stack) == 0 {
		u.damaged("its stack is empty")
		return nil
	}
	return u.stack[len(u.stack)-1]
}

func (u *unpickler) pop() any { return u.popMany(1)[0] }

// popMany always returns n values.
func (u *unpickler) popMany(n int) tuple {
	if n > len(u.stack) {
		u.damaged("its stack is empty")
		return make(tuple, n)
	}
	rest := len(u.stack) - n
	values := slices.Clone(u.stack[rest:])
	u.stack = u.stack[:rest]
	return values
}

func (u *unpickler) popMarked() tuple {
	last := len(u.marks) - 1
	if last < 0 || u.marks[last] > len(u.stack) {
		u.damaged("a mark is missing")
		return nil
	}
	values := u.popMany(len(u.stack) - u.marks[last])
	u.marks = u.marks[:last]
	return values
}

func (u *unpickler) recall(key uint64) {
	value, ok := u.memo[key]
	if !ok {
		u.damaged("it refers to a value that it has not stored")
	}
	u.push(value)
}

func (u *unpickler) extend(items tuple) {
	l, ok := u.top().(*list)
	if !ok {
		u.damaged("it appends to what is not a list")
		return
	}
	l.items = append(l.items, items...)
}

func (u *unpickler) update(items tuple) {
	d, ok := u.top().(*dict)
	if !ok || len(items)%2 != 0 {
		u.damaged("it sets items of what is not a dict")
		return
	}
	d.items = append(d.items, items...)
}
