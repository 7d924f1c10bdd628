declare module "html-encoding-sniffer" {
	interface Options {
		xml?: boolean;
		transportLayerEncodingLabel?: string | undefined;
		defaultEncoding?: string;
		maxPrescanBytes?: number;
	}
	export default function sniffEncoding(bytes: Uint8Array, options?: Options): string;
}
