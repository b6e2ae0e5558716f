package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
)

// An array is the magic string, a version, the header's length, the header and the data.
const (
	magic         = "\x93NUMPY"
	largestHeader = 1 << 16
	dataAlignment = 64
)

// storedTypes are by NumPy's type string, less its byte order.
var storedTypes = map[string]tenon.DType{
	"b1": tenon.Bool,
	"i1": tenon.I8, "i2": tenon.I16, "i4": tenon.I32, "i8": tenon.I64,
	"u1": tenon.U8, "u2": tenon.U16, "u4": tenon.U32, "u8": tenon.U64,
	"f2": tenon.F16, "f4": tenon.F32, "f8": tenon.F64,
	"c8": tenon.C64, "c16": tenon.C128,
}

type header struct {
	shape     tenon.Shape
	fortran   bool
	bigEndian bool
	length    int // of all that comes before the data

	characters int // in each element, if they are strings; the shape's type is then that of a character
}

func readHeader(r io.Reader) (header, error) {
	start := make([]byte, len(magic)+2)
	n, err := io.ReadFull(r, start)
	if seen := min(n, len(magic)); string(start[:seen]) != magic[:seen] {
		return header{}, errors.New("not an npy file: it does not start with \\x93NUMPY")
	}
	if err != nil {
		return header{}, cutOff(err, "header")
	}
	major, minor := start[len(magic)], start[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return header{}, fmt.Errorf("npy version %d.%d: %w", major, minor, errors.ErrUnsupported)
	}
	var field [4]byte
	width := min(2*int(major), len(field))
	if _, err := io.ReadFull(r, field[:width]); err != nil {
		return header{}, cutOff(err, "header")
	}
	length := binary.LittleEndian.Uint32(field[:])
	if length > largestHeader {
		return header{}, fmt.Errorf("the header takes %d bytes, and the limit is %d", length, largestHeader)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return header{}, cutOff(err, "header")
	}
	h, err := parseHeader(string(text))
	h.length = len(start) + width + len(text)
	return h, err
}

func cutOff(err error, part string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("cut off in the %s: %w", part, io.ErrUnexpectedEOF)
	}
	return err
}

// headerValue matches a string, a bool or a tuple of sizes, in a group each.
const headerValue = `(?:['"]([^'"]*)['"]|(True|False)|(\([\d\sL,]*\)))`

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
var (
	dictionary = regexp.MustCompile(`(?s)^\s*\{(.*)\}\s*$`)
	item       = regexp.MustCompile(`^\s*['"](\w+)['"]\s*:\s*` + headerValue + `\s*(?:,|$)\s*`)
	stringType = regexp.MustCompile(`^[<>]U([1-9]\d{0,8})$`)
	structured = regexp.MustCompile(`descr['"]\s*:\s*[\[(]`)
)

func parseHeader(text string) (h header, err error) {
	if structured.MatchString(text) {
		return h, fmt.Errorf("an array of records: %w", errors.ErrUnsupported)
	}
	malformed := fmt.Errorf("bad header %.100q", strings.TrimSpace(text))
	inside := dictionary.FindStringSubmatch(text)
	if inside == nil {
		return h, malformed
	}
	var descr, order, shape string
	rest := inside[1]
	for range 3 {
		match := item.FindStringSubmatch(rest)
		if match == nil {
			return h, malformed
		}
		rest = rest[len(match[0]):]
		switch match[1] {
		case "descr":
			descr = match[2]
		case "fortran_order":
			order = match[3]
		case "shape":
			shape = match[4]
		}
	}
	sizes, ok := parseSizes(shape)
	if rest != "" || descr == "" || order == "" || !ok {
		return h, malformed
	}
	dtype, known := storedTypes[strings.TrimLeft(descr[:1], "<>|=")+descr[1:]]
	characters := 0
	if match := stringType.FindStringSubmatch(descr); match != nil {
		characters, _ = strconv.Atoi(match[1]) // which has at most nine digits
		dtype, known = tenon.I32, true
	}
	switch {
	case !known:
		return h, fmt.Errorf("an array of type %.40q: %w", descr, errors.ErrUnsupported)
	case len(sizes) > tenon.MaxRank:
		return h, fmt.Errorf("an array of %d axes, when the limit is %d: %w",
			len(sizes), tenon.MaxRank, errors.ErrUnsupported)
	}
	h = header{shape: tenon.NewShape(dtype, sizes...), fortran: order == "True", bigEndian: descr[0] == '>'}
	h.characters = characters
	if h.shape.Err() != nil {
		return h, fmt.Errorf("the size of shape %v overflows", sizes)
	}
	return h, nil
}

// parseSizes reads a tuple, in which Python 2 put an L after each number.
func parseSizes(tuple string) (sizes []int, ok bool) {
	inside := strings.TrimSpace(strings.Trim(tuple, "()"))
	if inside == "" {
		return nil, tuple != ""
	}
	for number := range strings.SplitSeq(strings.TrimSuffix(inside, ","), ",") {
		size, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(number), "L"))
		if err != nil {
			return nil, false
		}
		sizes = append(sizes, size)
	}
	return sizes, true
}

// formatHeader returns all that comes before the data, in version 1.0.
func formatHeader(s tenon.Shape) ([]byte, error) {
	descr := ""
	for name, dtype := range storedTypes {
		if dtype == s.DType() {
			descr = "<" + name
		}
	}
	switch {
	case descr == "":
		return nil, fmt.Errorf("NumPy has no type %v, so Cast the tensor first: %w", s.DType(), errors.ErrUnsupported)
	case descr[2:] == "1":
		descr = "|" + descr[1:]
	}
	return headerOf(descr, s.Sizes()), nil
}

func headerOf(descr string, sizes []int) []byte {
	tuple := strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", ", ")
	if len(sizes) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, tuple)
	text += strings.Repeat(" ", -(len(magic)+4+len(text)+1)&(dataAlignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
}
