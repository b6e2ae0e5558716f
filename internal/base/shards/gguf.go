package shards

import (
	"fmt"
	"regexp"
	"strconv"
)

var ggufPartName = regexp.MustCompile(`(?s)^(.*)-(\d{5})-of-(\d{5})(\.(?i:gguf))$`)

// GGUFParts is the name of a GGUF model in parts, as in model-00002-of-00003.gguf.
type GGUFParts struct {
	Stem      string
	Count     int
	extension string
}

// ParseGGUFPart reports whether a path is named as a part is.
func ParseGGUFPart(path string) (GGUFParts, bool) {
	match := ggufPartName.FindStringSubmatch(path)
	if match == nil {
		return GGUFParts{}, false
	}
	count, _ := strconv.Atoi(match[3])
	return GGUFParts{Stem: match[1], Count: count, extension: match[4]}, count > 0
}

// Path returns that of a part, counting from 0.
func (p GGUFParts) Path(index int) string {
	return fmt.Sprintf("%s-%05d-of-%05d%s", p.Stem, index+1, p.Count, p.extension)
}
