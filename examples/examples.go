// Package examples holds set-ups that the demo and the tests run as they stand.
package examples

import "embed"

// Files holds the shop, which is laid out as a home.
//
//go:embed shop
var Files embed.FS
