// Package kube tells apart the kinds of caller and request in a Kubernetes audit
// log, so that all detectors mean the same by "a lock" or "the control plane".
//
// Its selectors, such as [OnResource] and [OnLock], go into the Match of a
// [detectors.Pattern]. Its lists of fields, such as [ObjectFields], go into the
// pattern's Object and Group. Its tests of a component's name, such as
// [IsControlPlane], go into the pattern's Callers or into a Judge. Package
// updateconflict is a short detector that uses the first two.
//
// The exported variables are shared by all detectors, and must not be changed.
package kube
