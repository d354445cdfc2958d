// Package decode turns one plain stream, which package source has already unpacked, into events.
// It recognises every format by its content, and strips credentials before an event leaves it.
//
// # Adding a format
//
// Each kind of format has one table. Add an entry to that table, and a case to the table in the test
// file of the same name. The test fails while an entry has no case.
//
//	To read a new                  add an entry to    in the file          and a case to
//	JSON envelope or log format    jsonFormats        json_formats.go      jsonFormatCases
//	header of a text log line      textHeaders        text_headers.go      textHeaderCases
//	path layout for a pod's log    pathLayouts        path_layouts.go      pathLayoutCases
//	kind of Kubernetes object      manifestKinds      manifest_kinds.go    manifestKindCases
//
// The comment on each table names a short entry to copy. A new compression or archive format belongs
// in package source. A format that takes over a whole file, as JUnit's XML does, is a file_*.go and a
// case in decodeStream. List whatever you add in docs/input.md.
//
// # From a byte to an event
//
// A file's prefix says which of these steps it belongs to.
//
//  1. path_layouts.go: [Decoder.Decode] reads the stream's name, to learn which pod or program
//     produced the log. Metadata inside the stream can override that (producer.go).
//  2. stream*.go: the bytes enter a window, which is a buffer that can look ahead by a whole record.
//     decodeStream looks at the first kilobyte. CSV, JUnit and MessagePack go to file_*.go, and YAML to
//     manifest_yaml.go. Anything else is JSON values and lines of text in any mixture, which
//     decodeRecords takes one at a time.
//  3. json_*.go: decodeJSON finds where each object ends, and reads a list an item at a time.
//     decodeObject passes an audit record to step 5, and any other object to the first of jsonFormats
//     that knows it. An envelope, such as a log shipper's record, hands its content back to step 2 or 4.
//  4. text_*.go: decodeTextLine takes off what kubectl, journalctl or a container runtime put before
//     a line, and joins lines that the runtime split. If JSON remains, it goes to step 3. Otherwise the
//     first of textHeaders that knows the line reads its time and level. The line starts a log entry or
//     continues the last one, as a stack trace does, and a finished entry is an event.
//  5. audit_*.go: an extractor turns an audit record into an event. This is the hot path, so it has
//     its own JSON scanner and can run on every core.
//  6. manifest*.go: a Kubernetes object, from YAML or from step 3, goes to its reader in manifestKinds,
//     which makes an event of the object's state.
//  7. redact.go removes credentials from the event, and the [Output] receives it. Whatever gave no
//     event is reported to the Output with a reason from skips.go.
//
// The files time_*.go parse timestamps, and limits.go bounds the texts of an event, for every step.
//
// # Buffers
//
// Most strings and slices point into the window, and are valid only until it next reads. Use copyText
// or Decoder.intern for anything that must outlive the current record.
package decode
