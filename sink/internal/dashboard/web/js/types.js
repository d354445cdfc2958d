// The JSON of proto/auditsift/v1, and the shapes that the modules share. This file
// is no module, so the type checker sees these everywhere and no browser loads it.
// A field is optional where the server leaves its zero value out.

/** @typedef {Record<string, string>} Labels */

/**
 * @typedef {object} Problem
 * @property {string} id
 * @property {string} detector
 * @property {string} severity
 * @property {string} state
 * @property {string} component
 * @property {string} title
 * @property {number} count
 * @property {string} [unit]
 * @property {string} [firstSeen]
 * @property {string} [lastSeen]
 * @property {string[]} clusters
 * @property {Delivery[]} deliveries
 * @property {{labels: Labels, text: string}} [scope]
 * @property {Mute} [mute]
 * @property {number} [requestsPerDay]
 */

/**
 * @typedef {object} Finding
 * @property {string} id
 * @property {string} detector
 * @property {string} severity
 * @property {string} state
 * @property {string} cluster
 * @property {Labels} labels
 * @property {string} component
 * @property {number} count
 * @property {string} [unit]
 * @property {string} [firstSeen]
 * @property {string} [lastSeen]
 * @property {Target[]} targets
 * @property {number} [unlistedTargets]
 * @property {boolean} [undercounted]
 * @property {string} [actual]
 * @property {string} [expected]
 * @property {string} [fix]
 * @property {Evidence[]} evidence
 * @property {{start?: string, seconds?: number, count: number}[]} timeline
 * @property {string} [reproduce]
 * @property {{requestsPerDay?: number, share?: number}} [waste]
 */

/**
 * @typedef {{verb?: string, apiGroup?: string, resource?: string, subresource?: string,
 *   namespace?: string, name?: string, path?: string, code?: number, count: number}} Target
 * @typedef {{time?: string, source?: string, line?: number, auditID?: string, text?: string}} Evidence
 * @typedef {{sink: string, state: string, key?: string, url?: string, error?: string,
 *   remedy?: string, ticketState?: string, sentAt?: string}} Delivery
 * @typedef {{problem?: string, detector?: string, component?: string, cluster?: string}} Matchers
 * @typedef {Matchers & {id: string, reason: string, created?: string, expires: string}} Mute
 * @typedef {{name: string, kind: string, filesTickets?: boolean, linksTickets?: boolean, delivered?: number, pending?: number, queued?: number,
 *   held?: number, error?: string, remedy?: string}} Sink
 * @typedef {{now: string, hold?: boolean, sinks: Sink[]}} Status
 * @typedef {{detector: string, reason?: string, advice?: string}} BlindSpot
 */

/**
 * @typedef {object} Cluster
 * @property {string} name
 * @property {Labels} labels
 * @property {{requests: number, logLines?: number}} [input]
 * @property {string} [firstEvent]
 * @property {string} [lastEvent]
 * @property {string} [lastArrival]
 * @property {string[]} detectors
 * @property {BlindSpot[]} blindSpots
 */

/**
 * @typedef {{heading?: string, text?: string, table?: string[][], quote?: string[], command?: string}} TicketSection
 * @typedef {{title: string, sections: TicketSection[]}} Ticket
 * @typedef {{type: string, text: string}} SlackText
 * @typedef {{type: string, text?: SlackText, fields?: SlackText[], elements?: SlackText[]}} SlackBlock
 * @typedef {{ticket: Ticket, message: {blocks: SlackBlock[]}}} Preview
 */

/**
 * @typedef {{detector: string, component: string, cluster: string, count: number, unit?: string, reasons?: string[]}} Exempted
 * @typedef {{read: string, notes?: string[], exempted?: Exempted[]}} ScanInput
 * @typedef {{problems: Problem[], findings: Record<string, Finding[]>, clusters: Cluster[], input: ScanInput}} Scan
 */

/**
 * What a source knows at one moment. It has a `server` or a `scan`, never both.
 * @typedef {object} Snapshot
 * @property {Problem[]} problems
 * @property {Cluster[]} clusters
 * @property {Status & {mutes: Mute[], unready: string}} [server]
 * @property {ScanInput} [scan]
 */

/**
 * A snapshot with its problems worst first, and indexed.
 * @typedef {Snapshot & {clusterNamed: Map<string, Cluster>, problemsIn: Map<string, Problem[]>}} Fleet
 */

/**
 * @typedef {object} Source
 * @property {() => Promise<Snapshot>} snapshot
 * @property {(problem: Problem) => Promise<Finding[]>} findings
 * @property {(problem: Problem) => Promise<Preview>} [preview]
 */

/**
 * What has been loaded for the problem that is on show. Its findings are worst first.
 * @typedef {{id: string, findings: Finding[], preview?: Preview}} Detail
 * @typedef {{page: string, item: string, query: URLSearchParams}} Route
 */

/**
 * An element to be. `key` follows it among its siblings; a function is a
 * listener, and a name that starts with `--` is a CSS variable.
 * @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Props
 * @typedef {{tag: string, props: Props, children: (View | string)[]}} View
 * @typedef {View | string | false | undefined} Child
 */
