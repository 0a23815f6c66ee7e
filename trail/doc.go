// Package trail reads and writes trails: numbered, append-only files that hold
// a database's committed changes in commit order.
//
// A trail describes itself, so reading one needs neither the source nor the
// home that wrote it. docs/trail-format.md specifies the bytes.
package trail
