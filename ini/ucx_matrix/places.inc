# Where ucx_matrix.ini gets its source, and the places in which it runs.

[Test get: ucx]
include_section = Parameters
skip_section = &eq("@ucx_url@", "")
module = SCM
scm_module = Git
scm_url = @ucx_url@
scm_rev = @ucx_rev@
scm_shallow = yes

[Step: image]
include_section = Parameters
skip_section = &eq(&regexp("@containers@", "minimal"), 0)
command = sh "@data@/make-image.sh"

[Wrapper: container]
include_section = Parameters
module = @runtime@
image = &if(&eq("@container@", minimal), "&step_dir(image)", &if(&eq("@container@", host), "/", "@images@/@container@"))
bind = "@modulefiles@:/site/modulefiles:ro" "@data@:ro"

[Wrapper: builder]
include_section = Wrapper: container
container = @build_container@

[Wrapper: modules]
module = Modules
modules_path = /site/modulefiles
modules = @environment@
