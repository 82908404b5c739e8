# Packages for EL8, EL9 and EL10, which also build on Debian. So this uses none of EL's Python or
# systemd macros, and keeps the code out of site-packages, whose path has Python's version in it.
#
# `build-rpm --python` defines named_python, library_arch and the libraries' versions up here.
# The package then holds pyparsing and psutil, and runs on that interpreter.
%global interpreter %{?named_python}%{!?named_python:/usr/bin/python3}
%{!?_unitdir:%global _unitdir %{_prefix}/lib/systemd/system}
%{!?_sysusersdir:%global _sysusersdir %{_prefix}/lib/sysusers.d}
%global _docdir_fmt %%{NAME}
%global codedir %{_datadir}/jobmond
%global librarydir %{_libdir}/jobmond
%global webdir %{_datadir}/jobmond-web
%global units jobmond.service jobmond-node.service
# Only an administrator enables these, whatever the presets say.
%global optional_units jobmond-notify.timer jobmond-history.socket
# What the scriptlets of one transaction tell each other.
%global handover /run/jobmond-handover
# Ship the files as they are. EL8 would compile them with its Python 3.6, and strip psutil.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# No other package can use our copies of the libraries.
%global __provides_exclude_from ^%{librarydir}/

Name:           jobmond
Version:        2.2.2
# build-rpm defines built as the time, so that each build is an upgrade of the one before.
Release:        %{?built}%{!?built:0}%{?dist}
Summary:        Feeds the jobs of a cluster's schedulers into Ganglia
Source0:        jobmond-%{version}.tar.gz

%if 0%{?named_python:1}
License:        Apache-2.0 AND BSD-3-Clause AND MIT
Source1:        jobmond-libraries.tar.gz
# psutil is compiled.
ExclusiveArch:  %{library_arch}
Provides:       bundled(python3dist(psutil)) = %{psutil_version}
Provides:       bundled(python3dist(pyparsing)) = %{pyparsing_version}
Requires:       %{named_python}
%else
License:        Apache-2.0
BuildArch:      noarch
Requires:       python3 >= 3.9
Requires:       python3-psutil >= 5.8.0
Requires:       python3-pyparsing >= 2.4.7
%endif
Requires(pre):  systemd
Obsoletes:      jobmonarch-jobmond < 2
Provides:       jobmonarch-jobmond = %{version}-%{release}

%description
jobmond polls Slurm, Torque, PBS Pro, Grid Engine, LSF and Work Queue, and
sends their jobs and figures to Ganglia. It replaces Job Monarch's daemon, and
reads its configuration. On compute nodes, an optional service reports what
each job really uses.

%package web
Summary:        Shows jobmond's jobs in Ganglia's web frontend
License:        Apache-2.0
BuildArch:      noarch
Requires:       php-cli >= 7.4
Requires:       php-json
# Not required, since some sites unpack the frontend themselves.
Enhances:       ganglia-web

%description web
Graphs, a dashboard and a jobs page for Ganglia's web frontend. Install it on
the web host, which needs no jobmond daemon, and run "jobmond-web enable".

%prep
%setup -q %{?named_python:-a 1}

%build

%install
install -d %{buildroot}%{codedir} %{buildroot}%{_prefix}/sbin
cp -rp jobmond plugins/jobmond_*/ %{buildroot}%{codedir}
install -Dp -m 755 packaging/launcher %{buildroot}%{_bindir}/jobmond
ln -s ../bin/jobmond %{buildroot}%{_prefix}/sbin/jobmond

%if 0%{?named_python:1}
install -d %{buildroot}%{_libdir}
cp -rp libraries %{buildroot}%{librarydir}
sed -i -e '1s,/usr/bin/python3,%{named_python},' -e '/^sys.path/s,]$,\, "%{librarydir}"],' \
    %{buildroot}%{_bindir}/jobmond
for name in psutil pyparsing; do
    find libraries/$name-*.dist-info -name LICENSE -exec cp -p {} LICENSE.$name ';'
done
%endif

cp -rp plugins/ganglia-web %{buildroot}%{webdir}
rm %{buildroot}%{webdir}/*.py
ln -s ../share/jobmond-web/jobmond-web %{buildroot}%{_bindir}/jobmond-web

install -Dp -m 644 conf/jobmond.conf %{buildroot}%{_sysconfdir}/jobmond.conf
install -p -m 644 conf/prometheus-rules.yml %{buildroot}%{codedir}
cd packaging
install -Dp -m 644 jobmond.sysconfig %{buildroot}%{_sysconfdir}/sysconfig/jobmond
install -Dp -m 644 jobmond.sysusers %{buildroot}%{_sysusersdir}/jobmond.conf
install -Dp -m 644 -t %{buildroot}%{_unitdir} %{units} jobmond-notify.* jobmond-history.*
%if 0%{?rhel} == 8
# systemd 239 lacks these options, and would log each at every reload.
sed -i -E '/^(PrivateIPC|ProtectClock|ProtectKernelLogs)=/d' %{buildroot}%{_unitdir}/*.service
%endif
install -Dp -m 644 -t %{buildroot}%{_mandir}/man5 jobmond.conf.5
install -Dp -m 644 -t %{buildroot}%{_mandir}/man8 jobmond.8 jobmond-web.8
gzip -9n %{buildroot}%{_mandir}/man?/*
install -Dp -m 644 jobmond.bash %{buildroot}%{_datadir}/bash-completion/completions/jobmond

%pre
# Job Monarch's package stops and disables jobmond.service as it goes, which is after our files
# have come. Note the service's state now, and bring it back when the transaction is over.
if [ "$1" -eq 1 ]; then
    mkdir -p %{handover}
    if systemctl --quiet is-enabled jobmond.service 2>/dev/null ||
        ls /etc/rc.d/rc[2-5].d/S??jobmond >/dev/null 2>&1; then
        touch %{handover}/enabled
    fi
    if [ -d /run/systemd/system ] && systemctl --quiet is-active jobmond.service; then
        touch %{handover}/active
    fi
fi

%post
# No file belongs to the account, so it need not exist before they do.
systemd-sysusers jobmond.conf || :
# systemd would make this folder, but on a node with a read-only image it then fails the service.
install -d -m 700 -o jobmond -g jobmond /var/lib/jobmond || :
if [ "$1" -eq 1 ]; then
    systemctl --no-reload --quiet preset %{units} || :
fi

%preun
if [ "$1" -eq 0 ]; then
    systemctl --no-reload --quiet disable %{units} %{optional_units} || :
    if [ -d /run/systemd/system ]; then
        systemctl stop %{units} %{optional_units} jobmond-history.service || :
    fi
fi
find %{codedir} %{?named_python:%{librarydir}} -path '*/__pycache__*' -delete || :

%postun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%posttrans
# Bytecode is for one version of Python, and only the installing host knows which.
%{interpreter} -I -m compileall -qf %{codedir} %{?named_python:%{librarydir}} || :
if [ -e %{handover}/enabled ]; then
    systemctl --no-reload --quiet enable jobmond.service || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    systemctl try-restart %{units} jobmond-history.service || :
    if [ -e %{handover}/active ]; then
        systemctl start jobmond.service || :
    fi
fi
rm -rf %{handover}

%preun web
if [ "$1" -eq 0 ]; then
    jobmond-web disable || :
fi

%files
%license LICENSE
%doc README.md docs
%config(noreplace) %{_sysconfdir}/jobmond.conf
%config(noreplace) %{_sysconfdir}/sysconfig/jobmond
%{_bindir}/jobmond
%{_prefix}/sbin/jobmond
%{codedir}
%if 0%{?named_python:1}
%license LICENSE.psutil LICENSE.pyparsing
%{librarydir}
%endif
%{_unitdir}/jobmond.service
%{_unitdir}/jobmond-history.service
%{_unitdir}/jobmond-history.socket
%{_unitdir}/jobmond-node.service
%{_unitdir}/jobmond-notify.service
%{_unitdir}/jobmond-notify.timer
%{_sysusersdir}/jobmond.conf
%{_mandir}/man5/jobmond.conf.5*
%{_mandir}/man8/jobmond.8*
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/jobmond

%files web
%license LICENSE
%doc docs/guide/page.md docs/reference/graphs.md docs/reference/web.md
%{_bindir}/jobmond-web
%{webdir}
%{_mandir}/man8/jobmond-web.8*
