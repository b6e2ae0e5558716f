package wire

// StringType is the element type of a tensor of strings.
const StringType = 8

// IntegerTypes are the element types of integers of 8 to 64 bits.
var IntegerTypes = []int64{2, 3, 4, 5, 6, 7, 12, 13}

// Strings returns the elements of a tensor of strings.
func (t *Tensor) Strings() (texts []string, err error) {
	defer recoverInto(&err)
	for f := range fields(t.message) {
		if f.number == 6 {
			texts = append(texts, f.text())
		}
	}
	return texts, nil
}
