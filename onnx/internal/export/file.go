package export

import (
	"context"
	"crypto/rand"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/traced"
)

const (
	// mostFileBytes is the limit of a protocol buffer, less some room for what a runtime adds when it loads one.
	mostFileBytes = math.MaxInt32 - 16<<20
	// leastExternalBytes keeps small weights in the model, where shape inference can read them.
	leastExternalBytes = 1024
	// externalAlignment lets a runtime map a large weight, on any system.
	externalAlignment, leastAlignedBytes = 64 << 10, 1 << 20
	leastAlignment                       = 64

	dataFileKey = "tenon.external_data"
)

// A piece is some bytes of a file, and then the values of a weight if it has one.
type piece struct {
	head   []byte
	weight *tensor
}

type pieces []piece

func (all pieces) size() (total int64) {
	for _, p := range all {
		total += int64(len(p.head))
		if p.weight != nil {
			total += p.weight.byteCount()
		}
	}
	return total
}

// writeTo reads one weight at a time.
func (all pieces) writeTo(ctx context.Context, w io.Writer) error {
	for _, p := range all {
		if _, err := w.Write(p.head); err != nil {
			return err
		}
		if p.weight != nil {
			if err := traced.WriteValues(ctx, w, p.weight.weight); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// layOut returns the model's file, and the data file if that has a name.
func (e *encoder) layOut(graph message, dataFile string) (file, data pieces) {
	const initializerField, rawField, externalField, locationField, external = 5, 9, 13, 14, 1
	body := pieces{{head: graph}}
	var offset int64
	for _, t := range e.initializers {
		p, length := piece{head: tensorFields(t)}, t.byteCount()
		switch {
		case t.weight == nil:
			p.head = message(p.head).bytes(rawField, t.rawNumbers())
		case dataFile == "" || length < leastExternalBytes:
			p = piece{message(p.head).header(rawField, length), t}
		default:
			alignment := int64(leastAlignment)
			if length >= leastAlignedBytes {
				alignment = externalAlignment
			}
			padding := -offset & (alignment - 1)
			data = append(data, piece{make([]byte, padding), t})
			p.head = message(p.head).entry(externalField, "location", dataFile).
				entry(externalField, "offset", strconv.FormatInt(offset+padding, 10)).
				entry(externalField, "length", strconv.FormatInt(length, 10)).int(locationField, external)
			offset += padding + length
		}
		p.head = append(message{}.header(initializerField, pieces{p}.size()), p.head...)
		body = append(body, p)
	}
	const graphField = 7
	return append(pieces{{head: e.modelFields(dataFile).header(graphField, body.size())}}, body...), data
}

// write gives each export's data a name of its own. Two files cannot be replaced at once, and this way
// renaming the model is the only step that changes what a reader finds.
func (m *model) write(ctx context.Context, path string, external bool) error {
	e := newEncoder(m)
	graph := e.graphFields(m.graph, "tenon")
	file, data := e.layOut(graph, "")
	dataPath := path + "." + strings.ToLower(rand.Text()[:dataIDLength]) + ".data"
	if external || file.size() > mostFileBytes {
		file, data = e.layOut(graph, filepath.Base(dataPath))
	}
	if file.size() > mostFileBytes {
		return fault.New(fault.ErrValue, "the graph takes %d bytes without its weights, which is too many", file.size())
	}
	if len(data) > 0 {
		if !utf8.ValidString(filepath.Base(path)) {
			return fault.New(fault.ErrValue, "the model cannot refer to its data, since the name %q is not UTF-8", path)
		}
		if err := atomicfile.Write(dataPath, func(w io.Writer) error { return data.writeTo(ctx, w) }); err != nil {
			return err
		}
	}
	replaced := dataFileOf(path)
	if err := atomicfile.Write(path, func(w io.Writer) error { return file.writeTo(ctx, w) }); err != nil {
		_ = os.Remove(dataPath) // if there is one
		return err
	}
	if replaced != "" {
		_ = os.Remove(replaced) // a system may refuse while it is in use, and the export is whole anyway
	}
	return nil
}

const dataIDLength = 8

var dataFileEntry = regexp.MustCompile(regexp.QuoteMeta(dataFileKey) + `(?s:.*?)(\.[a-z2-7]{8}\.data)`)

// dataFileOf returns the data file that an earlier export to path wrote, or "".
func dataFileOf(path string) string {
	const headBytes = 1024
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, headBytes))
	// A copy of another export has that one's data, whose name does not start with path.
	if match := dataFileEntry.FindSubmatch(head); match != nil {
		return path + string(match[1])
	}
	return ""
}
