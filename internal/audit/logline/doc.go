// Package logline understands the messages that Kubernetes components log.
//
// [Template] masks the parts of a message that vary, so that repeats of the message can be counted together.
// Start in template.go; masker.go has the rules.
//
// [CategoriesOf] says which known kinds of message a line is, and [Find] extracts the details of one kind.
// Start in category.go. To recognise another wording, add an entry to the table in signatures.go.
package logline
