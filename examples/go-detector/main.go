// Command go-detector is a detector that runs as a service of its own. It uses
// only auditsift's public packages, so it can be copied into any module.
// The detector itself is in stuckdrain.go.
package main

import "github.com/auditsift/auditsift/detectors/standalone"

func main() {
	standalone.Main(stuckDrain)
}
