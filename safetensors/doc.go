// Package safetensors reads and writes Hugging Face's safetensors files.
//
//	file, err := safetensors.Open("model.safetensors")
//	defer file.Close()
//	weight, err := file.Tensor("classifier.weight")
//
// A tensor is read when it is needed (see [tenon.FromReaderAt]), and its file stays open until then. The file may be
// renamed, replaced by renaming or deleted meanwhile. If it is overwritten or cut, what has been read stays as it
// was, and a call that needs more gives an error that names the file.
//
// # Trees
//
// [File.Load] and [Save] work on trees of tensors (see [tenon.Leaves]). A tensor's name
// joins field names, indices and map keys with dots. Two tags on a field adjust that:
//
//	type Linear struct {
//		Weight tenon.Tensor `safetensors:"weight" axes:"out,in"`
//		Bias   tenon.Tensor `safetensors:"bias,optional" axes:"out"`
//	}
//	type Block struct {
//		Query Linear `safetensors:"attn.q_proj" axes:"out=head*chan,in=d"`
//	}
//
// The tag safetensors gives the field's part of the name, or is "-" to leave the field out.
// With ",optional", the file need not have the field.
//
// The tag axes names a tensor's axes. A product such as head*chan is one axis in the file and
// two in the tensor. An item such as in=d says what an axis is called throughout that field,
// so one type can serve in several places.
//
// The recurrent layers of package nn, and an Attention that is Packed, have the names of PyTorch's
// LSTM, GRU and MultiheadAttention instead.
//
// # Limits
//
// A header takes at most 100 MB, and has at most 524,288 tensors of at most 64 axes, among
// 8,388,608 JSON values that nest at most 100 deep. Tensors of the types F4, F6_E2M3, F6_E3M2
// and F8_E8M0, or of more than [tenon.MaxRank] axes, are listed but cannot be loaded. The format
// has no I4, U4, F8E4M3B11FNUZ or C128.
package safetensors
